# shellcheck shell=bash
# What ./run and CI need, and how they get it.

build_packages=(g++ meson ninja-build pkgconf libeigen3-dev libboost-dev libboost-context-dev
  libspectra-dev libfmt-dev nlohmann-json3-dev libxtensor-dev libcli11-dev libtomlplusplus-dev doctest-dev
  zlib1g-dev)
# Debian's LibTorch would otherwise get a very slow BLAS.
# shellcheck disable=SC2034
torch_packages=(libopenblas0-openmp libtorch-dev)
# Any of Debian's gnuplots will do, and they exclude each other.
command -v gnuplot >/dev/null || build_packages+=(gnuplot-nox fonts-dejavu-core)

# Installs those of the Debian packages that are missing. Elsewhere, Meson names what it lacks.
install_missing() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# python_environment FOLDER PIP_ARGUMENTS...
python_environment() {
  install_missing python3-venv
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  echo "Installing with pip, in $1: ${*:2}" >&2
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}" >&2
}
