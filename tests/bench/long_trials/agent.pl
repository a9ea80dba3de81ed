# An agent that resends its whole history through the gateway at each step, and does little else.
# It appends to the history's text, and writes what the endpoint's command would have printed.
use strict;
use warnings;
use IO::Socket::INET;

my ($address) = $ENV{OPENAI_BASE_URL} =~ m{^http://([^/]+)};
my $tools = '[{"type":"function","function":{"name":"bash","parameters":{"type":"object"}}}]';
my $history = qq({"model":"$ENV{SBX_MODEL}","stream":true,"tools":$tools,)
  . '"messages":[{"role":"user","content":"Read the files."}';

sub ask {
    my $gateway = IO::Socket::INET->new($address) or die "cannot reach the gateway: $!";
    my $length = length($history) + 2;
    my $head = "POST /v1/chat/completions HTTP/1.1\r\nHost: gateway\r\n"
      . "Content-Type: application/json\r\nContent-Length: $length\r\n\r\n";
    for my $part ($head, $history, ']}') {
        syswrite($gateway, $part) == length $part or die "cannot send: $!";
    }
    local $/;
    my $reply = <$gateway>;
    $reply =~ m{^HTTP/1.1 200} or die $reply;
    return $reply;
}

while (1) {
    my $reply = ask();
    my ($step) = $reply =~ /"call_(\d+)"/ or last;
    my ($arguments) = $reply =~ /"arguments": ?("(?:[^"\\]|\\.)*")/;
    my $line = '\tstep[%04d].lines[%03d] = read(\"src/some_file.c\");\n';
    my $output = join '', map { sprintf $line, $step, $_ } 1 .. 160;
    $history .= qq(,{"role":"assistant","content":null,"tool_calls":[{"id":"call_$step",)
      . qq("type":"function","function":{"name":"bash","arguments":$arguments}}]})
      . qq(,{"role":"tool","tool_call_id":"call_$step","content":"$output"});
}
