# Sends stdin to the gateway as it is, and prints the answer as it arrives:
#
#   --> NAME STATUS
#   the body
#   <-- whole (or broken)
#
# It succeeds if the answer is whole and its status is 200.
use strict;
use warnings;
use IO::Socket::INET;

my ($address) = $ENV{OPENAI_BASE_URL} =~ m{^http://([^/]+)};
my $gateway = IO::Socket::INET->new($address) or die "cannot connect: $!\n";
$| = 1;

# A refusal may come while the request is still being sent.
my $sender = fork // die "cannot fork: $!\n";
if ($sender == 0) {
    while (sysread STDIN, my $bytes, 65536) { print $gateway $bytes or last }
    exit;
}

sub copy_bytes {
    my ($count) = @_;
    my $got = read($gateway, my $bytes, $count) // 0;
    print $bytes if $got;
    return $got == $count;
}

sub copy_chunks {
    while (my $size = <$gateway>) {
        $size = hex($size =~ s/\r\n//r) or return 1;
        copy_bytes($size) and <$gateway> or last;
    }
    return 0;
}

my $head = do { local $/ = "\r\n\r\n"; <$gateway> } // "";
my $status = $head =~ m{^HTTP/1\.1 (\d+)} ? $1 : 0;
print "--> $ARGV[0] $status\n";
my $whole =
    $head =~ /^transfer-encoding: chunked/mi ? copy_chunks()
  : $head =~ /^content-length: (\d+)/mi      ? copy_bytes($1)
  :                                            0;
print "\n<-- ", $whole ? "whole" : "broken", "\n";
kill KILL => $sender;
exit !($whole && $status == 200);
