#!/bin/sh
# Usage: with_clang.sh COMMAND...
# Runs a command with a clang that has libFuzzer, the sanitizers and OpenMP. If the machine's own
# lacks any of them, the distribution's is unpacked into .deps/clang.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
dir=$root/.deps/clang

is_complete() {
    printf '#include <omp.h>\nint LLVMFuzzerTestOneInput(void) { return omp_get_thread_num(); }' |
        clang -x c -fopenmp -fsanitize=fuzzer,address,undefined - -o /dev/null
}

if ! is_complete >/dev/null 2>&1; then
    sh "$root/scripts/unpack_package.sh" "$dir" clang >&2
    version=$(readlink "$dir/packages/usr/bin/clang" | sed 's/.*llvm-\([0-9]*\).*/\1/')
    # These find one another by relative paths, so they are unpacked even if some are installed.
    sh "$root/scripts/unpack_package.sh" "$dir" "clang-$version" "libclang-common-$version-dev" \
        "libclang-rt-$version-dev" "libomp-$version-dev" "libomp5-$version" "llvm-$version" >&2
    usr=$dir/packages/usr
    machine=$(cc -dumpmachine)
    export PATH="$usr/lib/llvm-$version/bin:$PATH"
    export LD_LIBRARY_PATH="$usr/lib/llvm-$version/lib:$usr/lib/$machine${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    # libFuzzer needs the C++ library, whose link for the linker may not be installed.
    mkdir -p "$dir/lib"
    ln -sf "$(cc -print-file-name=libstdc++.so.6)" "$dir/lib/libstdc++.so"
    export LIBRARY_PATH="$dir/lib${LIBRARY_PATH:+:$LIBRARY_PATH}"
    is_complete
fi
# Archer tells ThreadSanitizer how OpenMP's threads wait for one another.
OMP_TOOL_LIBRARIES=$(clang -print-resource-dir)/../../libarcher.so
export OMP_TOOL_LIBRARIES
exec "$@"
