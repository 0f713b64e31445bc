// Bilinear look-up in an image that repeats (tessellate/shape.py). One work-item does one sample.
//
// Row 0 is the top, at v = 1, and a texel's value holds at its middle. OpenCL's own images are not used: they are
// optional, and GPUs filter them with weights of only 8 bits.
//
// Constants: REAL; TEXEL, the type of the image's numbers.

#include "tessellate/vectors.cl"

// The two texels that a coordinate lies between along one axis, and the weight of the second.
typedef struct {
    int first, second;
    real weight;
} Between;

INLINE Between between_texels(real coordinate, int texel_count) {
    real place = (coordinate - floor(coordinate)) * texel_count - 0.5f;
    int before = clamp(convert_int_sat(floor(place)), -1, texel_count - 1);
    Between between;
    between.first = before < 0 ? texel_count - 1 : before;
    between.second = before + 1 == texel_count ? 0 : before + 1;
    between.weight = place - before;
    return between;
}

// A texel, and a row of `amounts`, has `width` numbers.
kernel void look_up_texture(int count, global const real *coordinates, global const TEXEL *texels, int rows,
                            int columns, int width, real scale, real offset, global real *amounts) {
    int sample = get_global_id(0);
    if (sample >= count) return;
    real2 uv = vload2(sample, coordinates);
    Between x = between_texels(uv.x, columns);
    Between y = between_texels(1 - uv.y, rows);
    global const TEXEL *upper_row = texels + (long)y.first * columns * width;
    global const TEXEL *lower_row = texels + (long)y.second * columns * width;
    for (int channel = 0; channel < width; ++channel) {
        int left = x.first * width + channel;
        int right = x.second * width + channel;
        real upper = mix((real)upper_row[left], (real)upper_row[right], x.weight);
        real lower = mix((real)lower_row[left], (real)lower_row[right], x.weight);
        amounts[sample * width + channel] = scale * (mix(upper, lower, y.weight) - offset);
    }
}
