# shtab takes the results for names of files if the function has _file or _dir in its name.
_kerntax_files() { compgen -f -- "$1"; }
_kerntax_dirs() { compgen -d -- "$1"; }
_kerntax_workload_files() { compgen -f -- "$1"; }
_kerntax_command_files() { if [[ $1 == */* ]]; then compgen -f -- "$1"; else compgen -c -- "$1"; fi; }
_kerntax_suite_files() { compgen -W '@SUITES@' -- "$1"; compgen -f -X '!*.toml' -o plusdirs -- "$1"; }
_kerntax_modes() { _kerntax_list + '@MODES@' "$1"; }
_kerntax_passes() { _kerntax_list , '@PASSES@' "$1"; }
_kerntax_users() { compgen -u -- "$1"; }
_kerntax_pids() { (cd /proc && compgen -d -X '*[!0-9]*' -- "$1"); }
_kerntax_hosts() { compgen -A hostname -- "$1"; }

_kerntax_revisions() {
  local name
  git for-each-ref --format '%(refname:short)' 2>/dev/null | while IFS= read -r name; do
    [[ $name != "$1"* ]] || printf '%s\n' "$name"
  done
}

# The last part of $3, whose parts are of the words $2 and are joined by $1.
_kerntax_list() {
  local last=${3##*"$1"}
  compgen -P "${3%"$last"}" -W "$2" -- "$last"
}

_kerntax() {
  local words=() place word
  for ((place = 0; place <= COMP_CWORD; place++)); do
    word=${COMP_WORDS[place]}
    if [[ $word == -- ]] && ((place < COMP_CWORD)); then
      _kerntax_after_dashes $((place + 1))
      return
    elif [[ $word == = ]]; then
      # Bash splits --mode=ibpb and LABEL=FILE in three. An option stays, and a label goes.
      [[ ${words[-1]} == --* ]] || unset 'words[-1]'
      ((place < COMP_CWORD)) || words+=('')
    else
      words+=("$word")
    fi
  done
  local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1))
  _shtab_kerntax
}

# The workload's own completion, where the package bash-completion is loaded.
_kerntax_after_dashes() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif (($1 == COMP_CWORD)); then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(_kerntax_command_files "${COMP_WORDS[$1]}")
  else
    compopt -o default 2>/dev/null
  fi
}
