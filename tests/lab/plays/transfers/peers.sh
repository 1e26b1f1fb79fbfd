#!/bin/sh
# After setup.sh: a signed branch, and a server that answers with a form's fields.
cd /var/made/repo || exit
gpg -q --batch --import /share/keys/lab.secret 2>/dev/null
git checkout -qb signed side; git commit -q --allow-empty -m signed -S"$(cat /share/keys/lab.id)"; git checkout -q main
cat >/opt/form.py <<'END'
import email, http.server, json
class Form(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        form = email.message_from_bytes(self.headers.as_bytes() + self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200); self.send_header("Content-Type", "application/json"); self.end_headers()
        fields = [[part.get_filename(), part.get_payload(decode=True).decode()] for part in form.get_payload()]
        self.wfile.write(json.dumps(fields).encode())
http.server.HTTPServer(("127.0.0.1", 8001), Form).serve_forever()
END
systemd-run -q python3 /opt/form.py
