// A cage as plain arrays. `_Cage` in __init__.py has the same fields, in the same order.
#pragma once

struct Cage {
  // The values of OpenSubdiv's enums in Sdc.
  int scheme;
  int boundary;
  int linear_mode;
  int creasing;
  int triangle_rule;

  int vertex_count;
  int face_count;
  int crease_count;
  int corner_count;  // of sharp vertices
  int hole_count;
  int uv_count;

  int* face_sizes;
  int* face_vertices;
  int* crease_vertices;  // two for each crease
  int* corner_vertices;
  int* holes;
  int* face_uvs;
  float* crease_sharpness;
  float* corner_sharpness;
};
