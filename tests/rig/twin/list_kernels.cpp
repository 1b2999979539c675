/* list_kernels BINARY OUTPUT: loads a CUDA library under the stand-in runtime, and writes a line of
 * kernels.inc for each kernel that it registers. */
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <dlfcn.h>
#include <string>

extern "C" const char *rig_registered_kernel(size_t index);

/* "void (anonymous namespace)::scale<float>(float*)" gives "scale<float>". */
static std::string expression_for(const char *name) {
    char *demangled = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
    if (!demangled)
        return name;
    std::string text = demangled;
    free(demangled);
    const std::string anonymous = "(anonymous namespace)::", result = "void ";
    for (size_t at; (at = text.find(anonymous)) != std::string::npos;)
        text.erase(at, anonymous.size());
    size_t end = text.size() - 1;
    for (int depth = 1; depth > 0;) {
        end--;
        depth += (text[end] == ')') - (text[end] == '(');
    }
    text.erase(end);
    return text.rfind(result, 0) == 0 ? text.substr(result.size()) : text;
}

int main(int count, char **arguments) {
    if (count != 3 || !dlopen(arguments[1], RTLD_LAZY)) {
        fprintf(stderr, "list_kernels: %s\n", count == 3 ? dlerror() : "expected BINARY OUTPUT");
        return 1;
    }
    FILE *output = fopen(arguments[2], "w");
    for (size_t i = 0; output && rig_registered_kernel(i); i++)
        fprintf(output, "KERNEL(\"%s\", %s)\n", rig_registered_kernel(i),
                expression_for(rig_registered_kernel(i)).c_str());
    return !output || fclose(output) != 0;
}
