# compset passes over a label, until the function that called it returns.
_kerntax_files() { compset -P 1 '[^=/]##='; _files "$@" }
_kerntax_dirs() { compset -P 1 '[^=/]##='; _files -/ "$@" }
_kerntax_command_files() { _cmdstring }
_kerntax_suite_files() { _alternative 'suites:suite:(@SUITES@)' 'files:file:_files -g "*.toml"' }
_kerntax_modes() { _sequence -s + compadd - @MODES@ }
_kerntax_passes() { _sequence compadd - @PASSES@ }
_kerntax_users() { _users "$@" }
_kerntax_pids() { _pids "$@" }
_kerntax_hosts() { compset -P '*[=@]'; _hosts "$@" }
_kerntax_revisions() { compadd "$@" - ${(f)"$(git for-each-ref --format '%(refname:short)' 2>/dev/null)"} }

_kerntax_workload_files() {
  if [[ $words[1] == -- ]] && (( CURRENT > 1 )); then
    shift words
    (( CURRENT-- ))
    _normal
  else
    _kerntax_files
  fi
}
