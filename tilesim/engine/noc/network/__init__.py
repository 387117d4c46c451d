"""How long transfers take: packets that compete for links, ports and DRAM banks.

The network moves no bytes and has its own queue of events. Read the files in this order:

| file | job |
|---|---|
| `protocol` | the orders that go in, and the notices that come out |
| `network` | the Python object, which owns the tables |
| `state` | the tables' records |
| `loop` | takes each event to the part that handles it |
| `issuers` | a processor's orders and barriers |
| `nodes` | what a core or a bank does with a packet |
| `routers` | how a packet crosses the torus |
| `multicasts`, `banks`, `routes`, `events` | what those rest on |
"""
