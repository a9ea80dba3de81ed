# shellcheck shell=bash
# What a probe's script can use. Each request takes a NAME, by which the spec finds its answer.

# call NAME < REQUEST
call() {
    perl /probe/call.pl "$1"
}

# head_of METHOD PATH [HEADER...]
head_of() {
    printf '%s\r\n' "$1 $2 HTTP/1.1" "Host: gateway" "${@:3}" ""
}

# get NAME PATH
get() {
    head_of GET "$2" | call "$1"
}

# post NAME PATH BODY [HEADER...]
post() {
    local LC_ALL=C
    { head_of POST "$2" "Content-Length: ${#3}" "${@:4}" && printf %s "$3"; } | call "$1"
}

# ask NAME [ROUTE [MORE FIELDS]]: a request whose message is the task's id in angle brackets.
ask() {
    local route=${2:-chat/completions} field=messages
    [[ $route == responses ]] && field=input
    local message="{\"role\":\"user\",\"content\":\"<$TASK>\"}"
    post "$1" "/v1/$route" "{\"model\":\"$SBX_MODEL\",\"$field\":[$message]${3:+,$3}}"
}

# stream NAME [ROUTE]
stream() {
    ask "$1" "${2-}" '"stream":true'
}

solve() {
    echo hello >/tmp/answer
}
