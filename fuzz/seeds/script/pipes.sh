set -u; x=$(cat in/a | sort | head -n "${n:-3}") y=`date`
[ -f in/b ] && cp in/b out/ || echo 'no # b' >&2  # a comment
! grep -q "é $(wc -l < in/a)" in/a
python3 in/train.py --seed $((seed + 1)) \
    2>&1 | tee out/log &
wait
