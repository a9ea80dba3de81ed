# shellcheck shell=bash
# Completes sbx-lua's command line. completion.lua puts _sbx_lua_words in front of this.

# Prints whose flags apply, one a line: a command's or the built-in ones, a suite's, an agent's.
_sbx_lua_scopes() {
    local command=${COMP_WORDS[1]} place=2 suite=${COMP_WORDS[1]}
    if [[ -n $(_sbx_lua_words "command $command ${COMP_WORDS[2]}") ]]; then
        command+=" ${COMP_WORDS[2]}" place=3
    fi
    if [[ -n $(_sbx_lua_words "command $command") ]]; then
        echo "command $command"
        [[ -n $(_sbx_lua_words "after $command") ]] || return
        # An action that takes a suite takes all of a run's flags too.
        ((place == 3)) && echo built-in
        suite=${COMP_WORDS[place]}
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
    elif [[ $word != -* && -n $(_sbx_lua_words "after ${COMP_WORDS[*]:1:COMP_CWORD-1}") ]]; then
        words=$(_sbx_lua_words "after ${COMP_WORDS[*]:1:COMP_CWORD-1}")
    else
        while read -r scope; do
            [[ $word == -* ]] || scope+=" $before"
            words+=" $(_sbx_lua_words "$scope")"
        done < <(_sbx_lua_scopes)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")

    # A script can stand for a suite or an agent. With nothing to offer, bash offers any file.
    if ((${#COMPREPLY[@]} > 0)) && [[ $COMP_CWORD -le 2 || $before == --agent || $before == run ]] && [[ $word != -* ]]; then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -X '!*.lua' -- "$word")
    fi
}

complete -o default -F _sbx_lua sbx-lua
