"""A DNS server and a TLS server on loopback."""

import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset


@contextmanager
def _serving(server):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        yield server.server_address[1]
        server.shutdown()


def dns_server(zone, failing="", port=0):
    """Answer from a dict of name or *.DOMAIN to IPs, "silent" or "fail". Yields the port."""

    def handle(request, client, _):
        query = dns.message.from_wire(request[0])
        (question,), response = query.question, dns.message.make_response(query)
        name = question.name.to_text(omit_final_dot=True)
        entry = zone.get(name, zone.get(f"*.{name.partition('.')[2]}"))
        entry = "fail" if question.rdtype.name == failing else entry
        if entry == "silent":
            return
        if entry in (None, "fail"):
            response.set_rcode(dns.rcode.SERVFAIL if entry else dns.rcode.NXDOMAIN)
        elif ips := [ip for ip in entry if (":" in ip) == (question.rdtype == dns.rdatatype.AAAA)]:
            response.answer.append(dns.rrset.from_text_list(question.name, 1, "IN", question.rdtype, ips))
        request[1].sendto(response.to_wire(), client)

    return _serving(socketserver.UDPServer(("127.0.0.1", port), handle))


def tls_server(files, received=None, answer=b""):
    """Present a certificate and key, or with None stay silent. Yields the port."""

    def handle(connection, *_):
        with suppress(OSError):
            if files:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*files)
                connection = context.wrap_socket(connection, server_side=True)
            while data := connection.recv(4096):
                connection.sendall(answer)
                if received is not None:
                    received.append(data)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle)
    server.socket.listen(128)
    server.daemon_threads = True
    return _serving(server)


def endless_tls_server():
    """Answer a ClientHello with HelloRequests, which a client skips, for as long as it listens. Yields the port."""
    record = b"\x16\x03\x03\x40\x00" + bytes(0x4000)

    def handle(connection, *_):
        with suppress(OSError):
            connection.recv(4096)
            while True:
                connection.sendall(record)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle)
    server.socket.listen(128)
    server.daemon_threads = True
    return _serving(server)


def new_kubelets(ip, silent=()):
    """Answer on port 10250 with the alert of a kubelet that has no certificate, but not at the `silent` IPs."""

    def handle(connection, *_):
        with suppress(OSError):
            while connection.recv(4096):
                if connection.getsockname()[0] not in silent:
                    connection.sendall(b"\x15\x03\x03\x00\x02\x02\x50")

    socketserver.ThreadingTCPServer.allow_reuse_address = True
    server = socketserver.ThreadingTCPServer((ip, 10250), handle)
    server.socket.listen(1024)
    server.daemon_threads = True
    return _serving(server)
