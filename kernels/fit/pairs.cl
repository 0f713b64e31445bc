// The kernels that tie a surface to a scan with springs (fit/pairs.py). They are one program, since they share much.
//
// Constants: those of scan.cl.

#include "fit/scan.cl"
#include <subdivlab.fit.pairs:GATES>
#include <subdivlab.fit.pairs:foot_type>
#include <subdivlab.fit.pairs:spring_type>

#define NEIGHBOURHOOD 3  // times the usual spacing. Points that are further apart may both be outliers

// A spring that resists only along a unit `direction`.
INLINE Spring spring_along(real4 direction, real4 offset, real weight) {
    real stretch = inner(direction, offset);
    Spring spring = {
        .axis = (real4)(sqrt(weight) * direction.xyz, 0),
        .force = (real4)(weight * stretch * direction.xyz, weight * fabs(stretch)),
    };
    return spring;
}

#include "fit/points.cl"
#include "fit/sites.cl"
