#!/opt/nowhere/perl
# WANT_JSON
open my $file, '<', $ARGV[0] or die;
my ($number) = do { local $/; <$file> } =~ /"number": (\d+)/;
print '{"double": ', $number * 2, ', "rc": ', $number == 1 ? 0 : 3, "}\n";
