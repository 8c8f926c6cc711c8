"""Record counts with BCC, on kernels without BTF.

The recorder runs twice, each time with only the bare pass, which needs no BTF. The second time it
runs under tools/bcc/counter.py, and those runs join the first recording as its ledger pass.
"""
