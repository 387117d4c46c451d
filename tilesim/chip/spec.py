"""What a device is: its shape, its memories and its timing constants."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Coordinates = tuple[int, int]


class Sourced(BaseModel):
    """A constant written with where it came from, as the presets write theirs."""

    model_config = ConfigDict(extra="forbid")

    value: Any
    basis: Literal["documented", "measured", "counted", "fitted", "guessed"]
    source: str


def _bare(written: Any) -> Any:
    return Sourced.model_validate(written).value if isinstance(written, dict) else written


def _for_each_noc(written: Any) -> Any:
    return written if isinstance(written, list | tuple) else (written, written)


_MayBeSourced = BeforeValidator(_bare)
Cycles = Annotated[int, Field(ge=0, le=10**9), _MayBeSourced]
Count = Annotated[int, Field(gt=0, le=2**40), _MayBeSourced]
Rate = Annotated[float, Field(ge=1e-3, le=1e9), _MayBeSourced]
Efficiency = Annotated[float, Field(ge=1e-3, le=1), _MayBeSourced]
Efficiencies = Annotated[tuple[Efficiency, Efficiency], BeforeValidator(_for_each_noc)]
Share = Annotated[float, Field(ge=0, le=100), _MayBeSourced]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Die(Section):
    """Where things sit on the torus, in NoC 0's coordinates."""

    torus: tuple[Count, Count]
    worker_columns: tuple[int, ...]
    worker_rows: tuple[int, ...]
    bank_positions: tuple[tuple[Coordinates, ...], tuple[Coordinates, ...]]  # for NoC 0 and NoC 1
    # Lines of workers that are switched off. A grid that needs them gets them.
    fused_columns: tuple[int, ...] = ()
    fused_rows: tuple[int, ...] = ()


class NocTiming(Section):
    """The links and ports. A flit is `link_bytes` of data, and a link carries one flit a cycle."""

    packet_flits: Count  # the most data in a packet; a header flit comes on top
    hop_cycles: Cycles
    port_cycles: Cycles  # what the two ports add to a journey, each way
    packet_gap_cycles: Cycles  # a virtual channel is idle this long after a packet that fills its buffer
    buffer_flits: Count  # the most that a router holds for one channel; it should cover a hop and back
    reserved_flits: Count  # how many of those are the channel's own
    shared_flits: Cycles  # the pool from which a link's channels borrow the rest
    sharing_delay: Share  # the delay that data causes to others on a link, as a share of its own wait
    l1_streams: Rate  # how many streams, in or out and on either NoC, an L1 keeps up with
    l1_read_cycles: Cycles  # a port starts a read of L1 at most this often
    request_cycles: Cycles  # and an L1 answers one at most this often
    pending_l1_reads: Count  # the requests that a core's port holds until their replies have left
    read_efficiency: Efficiencies  # flits a cycle that an L1 supplies to reads, on each NoC
    write_efficiency: Efficiencies  # the same for its own writes
    atomic_cycles: Cycles  # an L1 takes an increment at most this often
    multicast_setup_cycles: Cycles
    multicast_hop_cycles: Cycles  # reserving the path, for each hop to the farthest receiver
    multicast_backoff_cycles: Cycles  # the longest wait after a first failed reservation
    multicast_backoff_doublings: Annotated[Cycles, Field(le=20)]  # how often later failures double it


class DramTiming(Section):
    """One bank. An access holds it for `access_cycles` and then for as long as its bytes take."""

    bytes_per_cycle: Rate
    access_cycles: Cycles
    read_cycles: Cycles  # latency, during which the bank serves others
    write_cycles: Cycles
    queue_cycles: Cycles  # its buffer, as the time that it takes to fill or drain
    shortest_read_cycles: Cycles
    pending_reads: Count  # the requests that it holds from each NoC until their replies have left
    burst_bytes: Count  # a longer access pays for the whole of each burst that it touches
    row_bytes: Cycles  # an access up to this size that repeats the last one stays in one row,
    same_row_efficiency: Efficiency  # and gets this share of the rate
    mixed_efficiency: Efficiency  # the share for a read that waits for a write, or the other way round
    full_write_bytes: Cycles  # a smaller write must read and rewrite its surroundings,
    partial_write_cycles: Cycles  # so a repeat of it holds the bank this long


class DataflowTiming(Section):
    """What each call costs the RISC-V core that makes it."""

    read_cycles: Cycles
    write_cycles: Cycles
    read_with_state_cycles: Cycles
    write_with_state_cycles: Cycles
    multicast_cycles: Cycles
    atomic_cycles: Cycles
    new_peer_cycles: Cycles  # on top of those, for a call to another core or bank than the last
    page_lookup_cycles: Cycles
    barrier_cycles: Cycles
    buffer_cycles: Cycles
    semaphore_cycles: Cycles
    load_cycles: Cycles
    store_cycles: Cycles


class ComputeTiming(Section):
    """Cycles a tile in each stage of the compute pipeline, and what changing over costs."""

    buffer_cycles: Cycles  # few, since the call overlaps the unit's own work
    unpacker_bytes_per_cycle: Rate  # what L1 supplies to one, while the packer and the NoCs use it too
    both_unpackers_bytes_per_cycle: Rate
    unpack_tile_cycles: Cycles  # the least that one unpacker takes, however small the format
    unpack_copy_cycles: Cycles  # the same for a call with one operand
    unpack_to_dest_cycles: Cycles
    unpack_reconfig_cycles: Cycles
    math_copy_cycles: Cycles
    matmul_phase_cycles: Rate
    matmul_issue_cycles: Share  # for each tile product, on top of its phases
    eltwise_phase_cycles: Cycles
    reduce_column_cycles: Cycles
    reduce_row_cycles: Cycles
    operation_change_cycles: Cycles
    math_handover_cycles: Cycles
    pack_handover_cycles: Cycles
    pack_tile_cycles: Cycles  # the least, however small the format
    pack_bytes_per_cycle: Rate
    pack_accumulate_factor: Rate  # how much slower adding to L1 is than writing it
    pack_reconfig_cycles: Cycles


class WideFactors(Section):
    """How many times longer the routines take that work out more bits for a 32-bit Dst."""

    exp: Rate = 1
    expm1: Rate = 1
    log: Rate = 1
    log1p: Rate = 1
    sigmoid: Rate = 1
    silu: Rate = 1
    tanh: Rate = 1


class SfpuTiming(Section):
    """Cycles a tile for each function of the vector unit, which takes a tile as 32 rows of 32 values."""

    fill: Cycles
    simple: Cycles  # one operand and one instruction: relu, abs, negative, square, or a scalar operand
    binary: Cycles
    maximum: Cycles
    recip: Cycles
    rsqrt: Cycles
    sqrt: Cycles
    exp: Cycles
    log: Cycles
    sigmoid: Cycles
    silu: Cycles
    tanh: Cycles
    erf: Cycles
    gelu: Cycles
    gelu_tanh: Cycles
    softplus: Cycles
    exp2: Cycles
    expm1: Cycles  # and elu
    log1p: Cycles
    sin: Cycles  # and cos
    power: Cycles
    rounding: Cycles  # to a whole number
    select: Cycles  # a comparison and a choice
    clamp: Cycles
    typecast: Cycles
    integer_multiply: Cycles
    fast_exp: Cycles
    fast_sqrt: Cycles
    fast_rsqrt: Cycles
    fast_sigmoid: Cycles
    fast_tanh: Cycles
    fast_gelu: Cycles
    wide_factors: WideFactors = WideFactors()

    def cycles(self, name: str, wide: bool) -> int:
        """One of the timings, for a Dst of 16 bits or a `wide` one."""
        return round(float(getattr(self, name) * (getattr(self.wide_factors, name, 1) if wide else 1)))


class LaunchTiming(Section):
    """From a command's release until its kernels begin."""

    command_cycles: Cycles
    processor_cycles: Cycles  # for each of a core's five processors that the handler starts
    core_cycles: Cycles  # for each core, where the dispatcher tells them one by one
    warm_up_cycles: Cycles  # when a core runs the program for the first time
    start_cycles: Cycles  # the part that the profiler counts: the spread of the starts, and fetching code


class DeviceSpec(Section):
    """A device as data. `load_device` makes one from a preset, a file or overrides."""

    version: Literal[1] = Field(default=1, description="The version of the file format, which is 1.")
    name: str = Field(description="What reports call the device.")
    architecture: Literal["wormhole", "blackhole"] = Field(
        default="blackhole",
        description="Whose rounding it has where the chips differ: `wormhole`, or `blackhole` by default.",
    )
    grid: tuple[Count, Count] = Field(
        description="The width and height of the grid of cores. A grid larger than the die extends the torus."
    )
    clock_ghz: Rate = Field(
        description="The clock rate. All other timings are in cycles, so DRAM speeds up with it."
    )
    l1_bytes: Count = Field(description="The size of each core's L1.")
    l1_reserved_bytes: Cycles = Field(description="The part of L1 that firmware keeps.")
    max_buffers: Count = Field(description="How many circular buffers a program may have.")
    link_bytes: Count = Field(description="What a NoC link carries in a cycle.")
    dram_banks: Cycles = Field(
        description="The number of DRAM banks. Banks beyond the die's share its bank positions."
    )
    dram_bank_bytes: Count = Field(description="The size of each bank.")
    dram_read_alignment: Count = Field(
        description="The alignment of DRAM reads in bytes, which is a power of two."
    )
    die: Die = Field(description="Where the cores and banks sit on the torus.")
    noc: NocTiming = Field(description="The timing of links and routers.")
    dram: DramTiming = Field(description="The timing of a bank.")
    dataflow: DataflowTiming = Field(description="The cost of each call in a reader or writer.")
    compute: ComputeTiming = Field(description="The timing of unpack, math and pack.")
    sfpu: SfpuTiming = Field(description="The cost of each function of the vector unit.")
    launch: LaunchTiming = Field(description="The cost of starting a command.")

    @property
    def core_count(self) -> int:
        """How many cores can run kernels."""
        return self.grid[0] * self.grid[1]

    @property
    def cores(self) -> list[Coordinates]:
        """Every core's logical (x, y), along rows."""
        return [(x, y) for y in range(self.grid[1]) for x in range(self.grid[0])]

    @property
    def l1_free_bytes(self) -> int:
        """The L1 that firmware leaves for buffers and tensors."""
        return self.l1_bytes - self.l1_reserved_bytes

    def microseconds(self, cycles: int) -> float:
        """How long that many cycles take at this device's clock."""
        return cycles / (1000 * self.clock_ghz)
