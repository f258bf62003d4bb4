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
blocks sh README.md | grep -E '^\./run (flow|simulate|meanfield|volterra|control|spectrum|exits|check|campaign) ' >commands.sh
sh -e commands.sh

package=$(find "$scratch/root" -name bbpflow.pc)
sed -i "s|^prefix=|prefix=$scratch/root|" "$package"
PKG_CONFIG_PATH=$(dirname "$package")
export PKG_CONFIG_PATH

# run_programs_in FILE: each program begins with the library's header.
run_programs_in() {
  rm -f example* output
  blocks cpp "$1" | csplit --quiet --elide-empty-files --prefix example --suffix-format %d.cpp \
    - '/<bbpflow.bbpflow.hpp>/' '{*}'
  for source in example*.cpp; do
    # shellcheck disable=SC2046 # the flags are separate words
    "${CXX:-c++}" -std=c++20 -O2 "$source" $(pkg-config --cflags --libs bbpflow) -o example
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir bbpflow) ./example >>output
  done
}

run_programs_in README.md
blocks text README.md | diff - output
run_programs_in docs/library.md
grep '2.500 with residue 0.750' output
