"""Firm limits on input, set well above real use and checked before anything is allocated."""

from typing import NamedTuple

from tilesim.errors import InputError


class Limit(NamedTuple):
    name: str
    most: int

    def check(self, amount: int, subject: str) -> None:
        """Refuse `amount` if it is past the limit. `subject` says what was counted."""
        if amount > self.most:
            raise InputError(
                "limit_exceeded", f"{subject} is {amount:,}, past the limit {self.name} of {self.most:,}."
            )


MATRIX_DIMENSION = Limit("matrix_dimension", 2**24)
MATRIX_ENTRIES = Limit("matrix_entries", 2**26)
DECOMPRESSED_BYTES = Limit("decompressed_bytes", 2**30)
ARCHIVE_MEMBERS = Limit("archive_members", 10_000)
ARCHIVE_NESTING = Limit("archive_nesting", 4)
LINE_LENGTH = Limit("line_length", 2**20)
LINES_WITHOUT_DATA = Limit("lines_without_data", 2**24)
NOC_TRACE_BYTES = Limit("noc_trace_bytes", 2**26)
PROFILE_BYTES = Limit("profile_bytes", 2**28)
PROGRAM_BYTES = Limit("program_bytes", 2**26)
BLOCK_PRODUCTS = Limit("block_products", 2**24)
TENSOR_BYTES = Limit("tensor_bytes", 2**30)
CORES = Limit("cores", 2**14)
L1_BYTES = Limit("l1_bytes", 2**28)
DRAM_BANKS = Limit("dram_banks", 2**10)
TORUS_SIDE = Limit("torus_side", 2**10)
YAML_BYTES = Limit("yaml_bytes", 2**18)
YAML_NESTING = Limit("yaml_nesting", 32)
YAML_ALIASES = Limit("yaml_aliases", 100)
YAML_VALUES = Limit("yaml_values", 2**18)
EXPRESSION_DEPTH = Limit("expression_depth", 100)
EXPRESSION_TERMS = Limit("expression_terms", 5_000)
SWEEP_POINTS = Limit("sweep_points", 100_000)
SWEEP_FILE_BYTES = Limit("sweep_file_bytes", 2**30)
TRACE_ROWS = Limit("trace_rows", 2**25)
