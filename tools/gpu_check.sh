#!/usr/bin/env bash
# Checks the CUDA back end on a host that has only CUDA, and Python with PyTorch.
#   tools/gpu_check.sh           in the checkout, where nvcc exists: makes build-gpu/bbpflow-gpu.tar.gz
#   bbpflow-gpu/gpu_check.sh     unpacked on the host: contract tests, sanitizer and benchmark
#   bbpflow-gpu/gpu_check.sh PART...   only some of: tests sanitizer benchmark
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

make_bundle() {
  local build=$here/../build-gpu
  local bundle=$build/bbpflow-gpu
  # shellcheck source=tools/packages.sh
  source "$here/packages.sh"
  install_missing "${build_packages[@]}"
  [[ -f $build/build.ninja ]] ||
    meson setup "$build" "$here/.." -Dcpu=x86-64-v3 -Dcuda=enabled -Dmpi=disabled
  ninja -C "$build" -j "$(nproc)" tools/bbpflow modules tests/bbpflow-tests

  rm -rf "$bundle"
  mkdir -p "$bundle/lib"
  cp "$here/gpu_check.sh" "$here"/benchmark/*.py "$bundle"
  cp "$build"/{tools/bbpflow,tests/bbpflow-tests,src/libbbpflow-cuda.so} "$bundle/lib"
  # Every library but the C library, which must be the host's own.
  ldd "$build"/{tools/bbpflow,tests/bbpflow-tests} | awk '/=> \// && !/lib[cm]\.so/ {print $3}' |
    sort -u | xargs -I {} cp -fL {} "$bundle/lib"
  strip "$bundle"/lib/bbpflow*
  for program in bbpflow bbpflow-tests; do
    cat >"$bundle/$program" <<'WRAPPER'
#!/bin/sh
lib=$(dirname "$(readlink -f "$0")")/lib
export LD_LIBRARY_PATH="$lib:${CUDA_HOME:-/usr/local/cuda}/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$lib/$(basename "$0")" "$@"
WRAPPER
    chmod +x "$bundle/$program"
  done
  tar -C "$build" -czf "$bundle.tar.gz" bbpflow-gpu
  echo "Made $(readlink -f "$bundle.tar.gz")."
}

run_part() {
  local contract=("$here/bbpflow-tests" --test-suite=contract)
  export BBPFLOW_TEST_DEVICE=${BBPFLOW_TEST_DEVICE:-cuda}
  case $1 in
    tests) "${contract[@]}" ;;
    sanitizer)
      local sanitize=(compute-sanitizer --target-processes all --error-exitcode 1)
      "${sanitize[@]}" --tool memcheck --track-stream-ordered-races all "${contract[@]}" &&
        "${sanitize[@]}" --tool initcheck "${contract[@]}"
      ;;
    benchmark) python3 -u "$here/gpu.py" "$here/bbpflow" ;;
    *)
      echo "'$1' is not tests, sanitizer or benchmark" >&2
      exit 2
      ;;
  esac
}

if [[ -d $here/lib ]]; then
  (($#)) || set -- tests sanitizer benchmark
  failed=()
  for part in "$@"; do
    run_part "$part" || failed+=("$part")
  done
  echo "Failed or could not run: ${failed[*]:-none}."
  ((${#failed[@]} == 0))
else
  make_bundle
fi
