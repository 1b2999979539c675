/* Linked into every test of a sanitizer build. AddressSanitizer can misread the extent of a loaded
 * library's thread-local storage, such as oneDNN's, and its leak check then crashes at exit. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void) {
    return "intercept_tls_get_addr=0";
}
