step() { (cd "$1" && make); }
for f in in/*; do
    case $f in
        (*.csv | *.tsv) step "${f%/*}" ;;
        *) continue ;;
    esac
done > out/list
while read -r line; do echo "$line"; done <<-'END'
	one $(two)
	END
if test -s out/list; then :; elif false; then exit 1; else cat <<EOF; fi
$(date)
EOF
