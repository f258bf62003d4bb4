#!/usr/bin/env bash
# Installs the last commit in each documented way, outside the checkout, and makes the exit-time
# figure from each. Usage: packaging_test.sh SOURCE_DIR
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CCACHE_BASEDIR=$scratch # lets the builds share their work, if there is a ccache
git clone --quiet "$1" clone
url=file://$scratch/clone

# makes_figure NAME COMMAND...: runs the command in a new folder, where it must leave a figure.
makes_figure() {
  mkdir "$1"
  (cd "$1" && "${@:2}" >output)
  [[ -n $(find "$1" -name '*.png' -size +10k) ]]
  echo "$1: made its figure"
}

meson setup clone/build clone >/dev/null
meson dist -C clone/build --no-tests --formats gztar >/dev/null
mkdir unpacked
tar -xf clone/build/meson-dist/bbpflow-*.tar.gz -C unpacked --strip-components 1
meson setup unpacked/build unpacked --prefix "$scratch/prefix" --libdir lib -Dtests=disabled >/dev/null
meson install -C unpacked/build >/dev/null
mv unpacked/examples .
rm -r unpacked
makes_figure archive "$scratch/prefix/bin/bbpflow" exits --dim 100 --width 25 --times 8 --out .
makes_figure recipe "$scratch/prefix/bin/bbpflow" figure 5

(
  export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig LD_LIBRARY_PATH=$scratch/prefix/lib
  # shellcheck disable=SC2046 # the flags are separate words
  g++ -std=c++20 -O2 examples/exit_figure.cpp $(pkg-config --cflags --libs bbpflow) -o plain-program
  makes_figure plain "$scratch/plain-program"
  cmake -S examples -B cmake-build >/dev/null
  cmake --build cmake-build >/dev/null
  makes_figure cmake "$scratch/cmake-build/exit_figure"
)

mkdir examples/subprojects
printf '[wrap-git]\nurl = %s\nrevision = head\n' "$url" >examples/subprojects/bbpflow.wrap
meson setup examples/build examples --force-fallback-for bbpflow >/dev/null
ninja -C examples/build exit_figure >/dev/null
makes_figure subproject "$scratch/examples/build/exit_figure"
cmp plain/output subproject/output

job='import bbpflow as bf
start = bf.RandomStart(bf.Teacher.power_law(3, 1.0), 100, 25, 0.1)
print(bf.exits(start, range(9), bf.Training(batch=2000, replicas=8), out="exits")["ratio"])'
python3 -m venv from-wheel
from-wheel/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./clone
from-wheel/bin/pip install --quiet wheels/bbpflow-*.whl
python3 -m venv from-url
from-url/bin/pip install --quiet "git+$url"
rm -rf clone prefix
makes_figure wheel "$scratch/from-wheel/bin/python" -c "$job"
makes_figure url "$scratch/from-url/bin/python" -c "$job"
