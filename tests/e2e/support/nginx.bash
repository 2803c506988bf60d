# shellcheck shell=bash
# nginx in front of the node at $URL. It needs certificates_setup.

# nginx_start [SED_ARGUMENT...]: runs config/nginx.conf with its addresses and paths changed, and
# with the edits given. Points $URL at it.
# shellcheck disable=SC2120
nginx_start() {
    local port
    PATH=$PATH:/usr/sbin
    require_program nginx
    port=$(port_pick)
    mkdir nginx
    sed -e "s|127.0.0.1:8080|${URL#http://}|" -e "s|listen 443|listen 127.0.0.1:$port|" \
        -e "s|/etc/tfledger/fullchain.pem|$WORK/server.crt|" \
        -e "s|/etc/tfledger/key.pem|$WORK/server.key|" "$@" "$ROOT/config/nginx.conf" \
        >nginx/site.conf
    {
        echo 'daemon off; master_process off; pid pid; error_log stderr warn; events {}'
        echo 'http { access_log access.log; include site.conf;'
        printf '%s_temp_path spool;\n' client_body proxy fastcgi uwsgi scgi
        echo '}'
    } >nginx/main.conf
    (
        process_close_inherited
        exec nginx -e stderr -p "$WORK/nginx" -c main.conf
    ) </dev/null >nginx/log 2>&1 &
    echo $! >nginx/pid
    eventually port_belongs_to "$port" $!
    # Whatever nginx tries to buffer on disk now fails.
    rmdir nginx/spool
    URL=https://127.0.0.1:$port
}

nginx_end() {
    [[ ! -f $WORK/nginx/pid ]] || process_end "$(<"$WORK/nginx/pid")" TERM
}
