"""Folders shared over virtiofs, for kernels without 9p, such as RHEL's.

QEMU leaves that device to another process, and kerntax brings its own. The virtiofsd that comes
with QEMU 7, as in Debian 12, starts only as root and cannot refuse writes.
"""
