// Enough of SFPI, the vector unit's own language, for a kernel that holds some to compile. Running any stops it.
#pragma once

#define sfpi_inline inline
#define v_if(condition) { (void)(condition);
#define v_elseif(condition) (void)(condition);
#define v_else
#define v_endif }

namespace sfpi {

struct Vector {
    template <class... A>
    Vector(A...) { tilesim::call("code written in SFPI"); }
    Vector operator[](uint32_t) const { return {}; }
    Vector operator++(int) const { return {}; }
    Vector operator-() const { return {}; }
#define TILESIM_OPERATOR(sign) friend Vector operator sign(Vector, Vector) { return {}; }
    TILESIM_OPERATOR(+) TILESIM_OPERATOR(-) TILESIM_OPERATOR(*) TILESIM_OPERATOR(&) TILESIM_OPERATOR(|)
    TILESIM_OPERATOR(<) TILESIM_OPERATOR(>) TILESIM_OPERATOR(<=) TILESIM_OPERATOR(>=) TILESIM_OPERATOR(==)
    TILESIM_OPERATOR(!=) TILESIM_OPERATOR(&&) TILESIM_OPERATOR(||) TILESIM_OPERATOR(<<) TILESIM_OPERATOR(>>)
    TILESIM_OPERATOR(+=) TILESIM_OPERATOR(-=) TILESIM_OPERATOR(*=)
};
using vFloat = Vector;
using vFloat16b = Vector;
using vInt = Vector;
using vUInt = Vector;
inline char dst_storage;
inline Vector& dst_reg = reinterpret_cast<Vector&>(dst_storage);
enum class RoundMode { Nearest };
enum class ExponentMode { Biased };

#define TILESIM_OF_VECTORS(name)     \
    template <auto..., class... A>   \
    sfpi::Vector name(A...) { return {}; }
TILESIM_OF_VECTORS(abs) TILESIM_OF_VECTORS(approx_recip) TILESIM_OF_VECTORS(clamp)
TILESIM_OF_VECTORS(exexp) TILESIM_OF_VECTORS(setexp)
template <class T> T as(Vector) { return {}; }
template <class T> T convert(Vector, RoundMode) { return {}; }

}  // namespace sfpi
