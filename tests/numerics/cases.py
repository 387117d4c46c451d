"""Runs a case, in the form that the recorded ones have, on `Dst` itself."""

import numpy as np

from tilesim.numerics import FORMATS, FUNCTIONS, Arithmetic, Dst


def at_the_seam(case, pools):
    """The bytes of each page that the case packs."""
    inputs, output = case["inputs"], FORMATS[case["output"]["format"]]
    formats = [buffer["format"] for buffer in inputs] + [output.name]
    dst = Dst(Arithmetic.of(case["device"], case["math_fidelity"], case["fp32_dest_acc_en"], formats))
    pages, adding = {}, False

    def tiles(cb, *indices):
        pool = pools[formats[cb]]
        return b"".join(pool[inputs[cb]["tiles"][index]].tobytes() for index in indices), FORMATS[formats[cb]]

    for name, args, options in case["calls"]:
        match name, args:
            case "copy_tile", [cb, tile, index]:
                dst.copy(index, *tiles(cb, tile), unpack_to_dest=inputs[cb]["unpack_to_dest"])
            case "transpose_tile", [cb, tile, index]:
                dst.transpose(index, *tiles(cb, tile))
            case "matmul_tiles", [cb0, cb1, tile0, tile1, index]:
                dst.matmul(index, *tiles(cb0, tile0), *tiles(cb1, tile1), **options)
            case "matmul_block", [cb0, cb1, tile0, tile1, index, transpose, columns, rows, stride]:
                left = tiles(cb0, *range(tile0, tile0 + rows * stride, stride))
                right = tiles(cb1, *range(tile1, tile1 + columns))
                dst.matmul(index, *left, *right, rows, columns, transpose=transpose)
            case "reduce_tile", [cb0, cb1, tile0, tile1, index]:
                dst.reduce(options["op"], options["dim"], index, *tiles(cb0, tile0), *tiles(cb1, tile1))
            case _, [cb0, cb1, tile0, tile1, index]:
                settings = {"broadcast": options.get("dim"), "accumulate": options.get("acc_to_dest", False)}
                dst.elementwise(name[:3], index, *tiles(cb0, tile0), *tiles(cb1, tile1), **settings)
            case "pack_reconfig_l1_acc", [enable]:
                adding = enable
            case "pack_tile", [index, _, page]:
                pages[page] = dst.pack(index, output, onto=pages[page] if adding else None)
            case _, [first, second, out]:
                dst.apply(FUNCTIONS[name], (first, second), out)
            case _, [index, *scalars]:
                dst.apply(FUNCTIONS[name], (index,), index, scalars)
    return [np.frombuffer(pages[page], np.uint8) for page in sorted(pages)]
