"""Locks by name, between the processes of one computer."""

import socket


def lock(name: str) -> socket.socket:
    """Held until it is closed, or its process ends however that ends. OSError if another has it.

    It is a bound abstract socket, which carries no traffic. A name has at most 97 bytes.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0hexpatrol {name}")
    except OSError:
        holder.close()
        raise
    return holder
