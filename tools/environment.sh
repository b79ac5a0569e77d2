# Sourced by ./run: creates the conda environment in .env/ and enters it.

# With py-rattler, which pip puts into a temporary folder.
create_without_conda() (
  local root=$1 helper
  if ! python3 -c 'import sys, pip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
    echo "Setting up needs micromamba, mamba or conda, or else Python 3.10 or later with pip." >&2
    exit 1
  fi
  helper=$(mktemp -d)
  trap 'rm -rf "$helper"' EXIT
  python3 -m pip install --quiet --disable-pip-version-check --target "$helper" 'py-rattler==0.30.*' 'PyYAML==6.*'
  PYTHONPATH=$helper python3 "$root/tools/create_environment.py" "$root/environment.yml" "$root/.env"
)

create_environment() {
  local root=$1
  echo "Creating the environment in $root/.env. This takes a few minutes, once." >&2
  if [[ -e $root/.env && ! -e $root/.env/.recipe && ! -d $root/.env/conda-meta ]]; then
    echo "$root/.env is not an environment that ./run made. Move it elsewhere." >&2
    exit 1
  fi
  # A build remembers the old compilers and libraries. Without these records it starts afresh, and
  # anything else in build/ may be the user's.
  rm -rf "$root/.env" "$root"/build/{CMakeCache.txt,CMakeFiles,build.ninja,.ninja_log,.ninja_deps}
  local where=(--prefix "$root/.env" --file "$root/environment.yml")
  if command -v micromamba >/dev/null; then
    micromamba create --yes "${where[@]}"
  elif command -v mamba >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true mamba env create "${where[@]}"
  elif command -v conda >/dev/null; then
    CONDA_CHANNEL_PRIORITY=strict conda env create "${where[@]}"
  else
    create_without_conda "$root"
  fi
}

# What the environment was made from. It cannot be moved, so its place is a part of that.
environment_recipe() {
  echo "$1"
  cat "$1/environment.yml"
}

enter_environment() {
  local root=$1 script
  local stamp=$root/.env/.recipe
  if [[ $root == *[[:space:]]* ]]; then
    echo "conda's compilers cannot work under a path with spaces. Move '$root' elsewhere." >&2
    exit 1
  fi
  if [[ ! -f $stamp || $(<"$stamp") != "$(environment_recipe "$root")" ]]; then
    create_environment "$root"
    environment_recipe "$root" >"$stamp"
  fi
  # Settings for another tool chain or Python would leak into this one.
  unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CMAKE_PREFIX_PATH NVCC_PREPEND_FLAGS PYTHONHOME PYTHONPATH
  export CONDA_PREFIX=$root/.env PATH=$root/.env/bin:$PATH PYTHONNOUSERSITE=1
  set +eu # The packages' scripts are not written for these.
  for script in $(printf '%s\n' "$CONDA_PREFIX"/etc/conda/activate.d/*.sh | LC_ALL=C sort); do
    source "$script"
  done
  set -eu
}
