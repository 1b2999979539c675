#include "tools/check/check.h"
#include "tools/common/messages.h"

int main(int argc, char **argv) {
    set_program_name("run_check");
    return finish_output(run_check_main(argc, argv));
}
