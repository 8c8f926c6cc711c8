function _kerntax_value
  commandline -ct | string replace -r -- '^--[^=]*=' ''
end

# Fish gives a command that it does not know the names of files, after a label too.
function _kerntax_files
  complete -C "_kerntax_unknown_command "(_kerntax_value)
end

function _kerntax_dirs
  _kerntax_files | string match -r -- '.*/$'
end

function _kerntax_command_files
  complete -C" "(_kerntax_value)
end

function _kerntax_suite_files
  printf '%s\n' @SUITES@
  _kerntax_files | string match -r -- '.*(?:/|\.toml)$'
end

# The last part of a value whose parts are joined by the first argument.
function _kerntax_list
  set -l before (_kerntax_value | string replace -r -- "[^$argv[1]]*\$" '')
  printf '%s\n' "$before"$argv[2..-1]
end

function _kerntax_modes
  _kerntax_list + @MODES@
end

function _kerntax_passes
  _kerntax_list , @PASSES@
end

function _kerntax_users
  __fish_complete_users
end

function _kerntax_pids
  __fish_complete_pids
end

function _kerntax_hosts
  __fish_print_hostnames
end

function _kerntax_revisions
  git for-each-ref --format '%(refname:short)' 2>/dev/null
end

function _kerntax_workload_files
  set -l words (commandline -opc | string escape) (commandline -ct)
  if set -l dashes (contains -i -- -- $words[1..-2])
    set -e words[1..$dashes]
    complete -C" $words"
  else
    _kerntax_files
  end
end
