#include "tools/check/check.h"
#include "tools/common/messages.h"
#include "tools/common/platform.h"

int main(int argc, char **argv) {
    set_program_name("run_check");
    prepare_process(&argc, &argv);
    return finish_output(run_check_main(argc, argv));
}
