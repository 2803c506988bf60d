# type_lines.zsh bash|zsh LINE...
#
# Types `tfledger LINE`, a tab and a return on a terminal, and prints the arguments that came of it.
zmodload zsh/zpty
if [[ $1 == bash ]]; then
    zpty shell INPUTRC=/dev/null bash --norc --noprofile -i
    zpty -w shell 'source completion.bash'
else
    zpty shell zsh -f -i
    zpty -w shell 'fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D'
fi
zpty -w shell 'tfledger() { echo "$*" >>typed.out; }; PS1=READY$((1 + 1))'
: >typed.out
zpty -r shell screen '*READY2*'
for line in ${@:2}; do
    zpty -wn shell "tfledger $line"$'\t\n'
    zpty -r shell screen '*READY2*'
done
zpty -w shell 'echo END$((1 + 1))'
zpty -r shell screen '*END2*'
zpty -d shell
cat typed.out
