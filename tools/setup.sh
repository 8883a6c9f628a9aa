# Sourced by the other scripts, from the repository's root. It gives them a library of their own, so
# that they change none of the user's R packages, and two functions that install what is missing.

R_LIBS="${XDG_CACHE_HOME:-$HOME/.cache}/honestfit/R-$(Rscript -e 'cat(format(getRversion()[, 1:2]))')"
MAKEFLAGS="${MAKEFLAGS:--j2}"
export R_LIBS MAKEFLAGS
mkdir -p "$R_LIBS"

# need_debian PACKAGE...: on systems with apt. Elsewhere, install their equivalents yourself.
need_debian() {
  command -v apt-get >/dev/null || return 0
  local missing=() package as_root=()
  for package in "$@"; do
    dpkg -s "$package" >/dev/null 2>&1 || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# need_r FIELD... [PACKAGE...]: the packages in those fields of DESCRIPTION, and any others named.
# Debian's R takes Debian's builds where they exist, since some current sources need a newer R.
need_r() {
  local missing built
  missing=$(Rscript tools/packages.R list "$@")
  [ -n "$missing" ] || return 0
  if [ "$(R RHOME)" = /usr/lib/R ] && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    built=$(apt-cache pkgnames r-cran- | grep -Fxi "$(printf 'r-cran-%s\n' $missing)" || true)
    need_debian $built
  fi
  Rscript tools/packages.R install "$@"
}
