# shellcheck shell=bash
# Completes sbx-lua's command line. completion.lua puts _sbx_lua_words in front of this.

# Prints whose flags apply, one a line: a command's or the built-in ones, a suite's, an agent's.
_sbx_lua_scopes() {
    local first=${COMP_WORDS[1]} suite=${COMP_WORDS[1]}
    if [[ -n $(_sbx_lua_words "command $first") ]]; then
        echo "command $first"
        [[ " $(_sbx_lua_words 'take a suite') " == *" $first "* ]] || return
        suite=${COMP_WORDS[2]}
    else
        echo built-in
    fi
    echo "suite $suite"
    [[ " ${COMP_WORDS[*]}" =~ \ --agent\ (=\ )?([^ ]+) ]] && echo "agent ${BASH_REMATCH[2]}"
}

_sbx_lua() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} scope words=
    # bash splits --flag=value into three words.
    [[ $word == = ]] && word=
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}

    if ((COMP_CWORD == 1)); then
        words=$(_sbx_lua_words first)
    elif [[ $COMP_CWORD == 2 && $word != -* && " $(_sbx_lua_words 'take a suite') " == *" $before "* ]]; then
        words=$(_sbx_lua_words suites)
    else
        while read -r scope; do
            [[ $word == -* ]] || scope+=" $before"
            words+=" $(_sbx_lua_words "$scope")"
        done < <(_sbx_lua_scopes)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")

    # A script can stand for a suite or an agent. With nothing to offer, bash offers any file.
    if ((${#COMPREPLY[@]} > 0)) && [[ $COMP_CWORD -le 2 || $before == --agent ]] && [[ $word != -* ]]; then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -X '!*.lua' -- "$word")
    fi
}

complete -o default -F _sbx_lua sbx-lua
