#!/bin/sh
# Installs the project, then runs the documentation's examples against the installed copy, built
# with plain flags. Usage: install_test.sh SOURCE_DIR BUILD_DIR
set -eu
source_dir=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
meson install -C "$2" --no-rebuild --quiet --destdir "$scratch/root"
cd "$scratch"

# blocks LANGUAGE FILE: the fenced code in that language.
blocks() {
  sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/d;p}" "$source_dir/$2"
}

ln -s "$(find root -type f -name bbpflow)" run
ln -s "$source_dir/figures" figures
for page in "$source_dir"/README.md "$source_dir"/figures/README.md "$source_dir"/docs/*.md; do
  blocks sh "${page#"$source_dir"/}" | sed -e ':a' -e '/\\$/{N;s/\\\n//;ba}' | grep -E '^\./run [a-z]+ ' || true
done | grep -Ev '^\./run (test|longtail)' | sed 's/ *#.*//' | awk '!seen[$0]++' >commands.sh
sh -e commands.sh

# Each test that the page of equations names exists.
grep -Po '\| "\K[^"]*' "$source_dir/docs/equations.md" | while read -r title; do
  "$2/tests/bbpflow-tests" --list-test-cases | grep -qF "$title"
done

package=$(find "$scratch/root" -name bbpflow.pc)
sed -i "s|^prefix=|prefix=$scratch/root|" "$package"
PKG_CONFIG_PATH=$(dirname "$package")
export PKG_CONFIG_PATH

build_and_run() {
  # shellcheck disable=SC2046 # the flags are separate words
  "${CXX:-c++}" -std=c++20 "$1" $(pkg-config --cflags --libs "${2:-bbpflow}") -o program
  LD_LIBRARY_PATH=$(pkg-config --variable=libdir bbpflow) ./program >>output
}

# run_programs_in FILE: each program begins with the library's header.
run_programs_in() {
  rm -f example* output
  blocks cpp "$1" | csplit --quiet --elide-empty-files --prefix example --suffix-format %d.cpp \
    - '/<bbpflow.bbpflow.hpp>/' '{*}'
  for source in example*.cpp; do
    build_and_run "$source"
  done
}

run_programs_in README.md
blocks text README.md | diff - output
run_programs_in docs/library.md
grep '2.500 with residue 0.750' output

if pkg-config --exists bbpflow-torch; then
  blocks cpp docs/longtail.md >network.cpp
  build_and_run network.cpp bbpflow-torch
  grep 'top eigenvalue' output
fi

for source in "$source_dir"/examples/*.cpp; do
  build_and_run "$source"
done
test -s exit_figure/exits.png
