# What runs before a command's script. Its lines are joined into one, so each ends as a command does.
# The arguments are a file for what failed, the log, and the caller's limit on open files.
set -e;
arbiter_file=$1 arbiter_log=$2 arbiter_jobs= arbiter_owner= arbiter_term=;
ulimit -S -n "$3" || :;
shift 3;

# The program with this number has failed. The last line of the file names the cause of an exit.
arbiter_failed() { set -- $? "$1"; echo "$1 $2" >>"$arbiter_file"; return "$1"; };
arbiter_line() { return $?; };

# A question has failed if its status is above the argument. Any other status is its answer.
arbiter_answered() { arbiter_status=$?; [ "$arbiter_status" -le "$1" ] || return "$arbiter_status"; };
arbiter_answer() { return "$arbiter_status"; };

# A part of a pipe other than the last leaves word of its failure, unless its reader had ended.
# That kills most programs with SIGPIPE, while Python and others exit with a complaint, which
# cannot be looked for if the part has a third argument, since it sends its errors elsewhere.
arbiter_upstream() { set -- $? "$1 $2 ${3-}"; trap "arbiter_part $2" EXIT; return "$1"; };
arbiter_part() {
    set -- $? "$1" "$2" "${3-}";
    case $1 in 0 | 141) return ;; esac;
    if { [ -n "$4" ] || tail -n 10 "$arbiter_log" | grep -qiE 'broken pipe|EPIPE|SIGPIPE|signal 13'; } && ! (echo) 2>/dev/null; then return 0; fi;
    echo "$1 $3" >>"$arbiter_file.$2";
};
arbiter_pipe() {
    set -- $? "$arbiter_file.$1";
    [ -s "$2" ] && read -r arbiter_word <"$2" || return "$1";
    : >|"$2";
    echo "$arbiter_word" >>"$arbiter_file";
    return "${arbiter_word% *}";
};

# A job counts unless the script has asked for its status or has ended it.
# A subshell cannot wait for its parent's jobs, and `$$` does not tell the two apart.
arbiter_own() {
    arbiter_word=$(exec /bin/sh -c 'echo $PPID');
    [ "$arbiter_word" = "$arbiter_owner" ] || arbiter_owner=$arbiter_word arbiter_jobs=;
};
arbiter_job() { arbiter_own; arbiter_jobs="$arbiter_jobs $!:$1"; };
arbiter_forget() {
    for arbiter_word; do
        case $arbiter_jobs in *" $arbiter_word:"*)
            arbiter_jobs="${arbiter_jobs%% $arbiter_word:*} :${arbiter_jobs#* $arbiter_word:}" ;;
        esac;
    done;
};
arbiter_collect() {
    [ -z "$arbiter_jobs" ] || arbiter_own;
    set -- "$1" "$arbiter_jobs " 0;
    arbiter_jobs=;
    while [ "$2" != " " ]; do
        arbiter_word=${2# };
        set -- "$1" " ${arbiter_word#* }" "$3" "${arbiter_word%% *}";
        if [ -z "${4%:*}" ] || { [ "$1" = ended ] && command kill -0 "${4%:*}" 2>/dev/null; }; then continue; fi;
        command wait "${4%:*}" || case $? in
            141 | "$arbiter_term") ;;
            *) arbiter_failed "${4#*:}" || set -- "$1" "$2" $? ;;
        esac;
    done;
    return "$3";
};
wait() {
    if [ $# = 0 ]; then arbiter_collect all || return; command wait; return; fi;
    arbiter_forget "$@";
    arbiter_status=0;
    case $1 in -*) command wait "$@"; return ;; esac;
    for arbiter_word; do command wait "$arbiter_word" || arbiter_status=$?; done;
    return "$arbiter_status";
};
kill() { [ "${1-}" = -0 ] || { arbiter_term=143; arbiter_forget "$@"; }; command kill "$@"; };
pkill() { arbiter_term=143; command pkill "$@"; };
killall() { arbiter_term=143; command killall "$@"; };
arbiter_exit() { set -- "${1-$?}"; [ "$1" != 0 ] || arbiter_collect ended || exit $?; exit "$1"; };
trap arbiter_exit EXIT;
