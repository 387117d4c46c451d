"""Firm limits on input, set well above real use and checked before anything is allocated."""

from typing import NamedTuple

from tilesim.errors import InputError


class Limit(NamedTuple):
    name: str
    most: int
    counts: str

    def check(self, amount: int, subject: str) -> None:
        """Refuse `amount` if it is past the limit. `subject` says what was counted."""
        if amount > self.most:
            raise InputError(
                "limit_exceeded", f"{subject} is {amount:,}, past the limit {self.name} of {self.most:,}."
            )


MATRIX_DIMENSION = Limit("matrix_dimension", 2**24, "rows or columns of a matrix")
MATRIX_ENTRIES = Limit("matrix_entries", 2**26, "entries of a sparse matrix, read or generated")
DECOMPRESSED_BYTES = Limit(
    "decompressed_bytes", 2**30, "bytes that a compressed matrix file, or one part of a trace, expands to"
)
ARCHIVE_MEMBERS = Limit("archive_members", 10_000, "files in a matrix's archive")
ARCHIVE_NESTING = Limit("archive_nesting", 4, "layers of compression and archiving")
LINE_LENGTH = Limit(
    "line_length", 2**20, "characters in a line of a matrix file, or in one number of a .smtx"
)
LINES_WITHOUT_DATA = Limit("lines_without_data", 2**24, "blank and comment lines of a matrix file")
NOC_TRACE_BYTES = Limit("noc_trace_bytes", 2**26, "bytes of a NoC trace to replay")
PROFILE_BYTES = Limit("profile_bytes", 2**28, "bytes of a model's profile to predict")
PROGRAM_BYTES = Limit("program_bytes", 2**26, "bytes of a captured program")
BLOCK_PRODUCTS = Limit("block_products", 2**24, "block products in one placement")
TENSOR_BYTES = Limit(
    "tensor_bytes", 2**30, "bytes of one tensor on the device, or one dense operand as float64"
)
CORES = Limit("cores", 2**14, "cores of a device")
L1_BYTES = Limit("l1_bytes", 2**28, "bytes of one core's L1")
DRAM_BANKS = Limit("dram_banks", 2**10, "DRAM banks")
TORUS_SIDE = Limit("torus_side", 2**10, "routers along one side of a die")
YAML_BYTES = Limit("yaml_bytes", 2**18, "bytes of a YAML file")
YAML_NESTING = Limit("yaml_nesting", 32, "levels of lists and mappings")
YAML_ALIASES = Limit("yaml_aliases", 100, "aliases to expand, counting those inside other aliases")
YAML_VALUES = Limit("yaml_values", 2**18, "values in a YAML file once its aliases are expanded")
EXPRESSION_DEPTH = Limit("expression_depth", 100, "levels of a matrix expression")
EXPRESSION_TERMS = Limit(
    "expression_terms", 5_000, "names, numbers and operations of an expression, with its functions inlined"
)
SWEEP_POINTS = Limit("sweep_points", 100_000, "points of a sweep")
SWEEP_FILE_BYTES = Limit(
    "sweep_file_bytes", 2**30, "bytes of all the files that a sweep sends to its workers"
)
TRACE_ROWS = Limit("trace_rows", 2**25, "events in a trace that is opened, or rows of any other table in it")
