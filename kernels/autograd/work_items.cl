// Each work-item writes down where it is, so that autograd/cuda/kernels.py can check a launch by CUDA.

kernel void report_places(global int *places) {
    size_t item = get_global_id(1) * get_global_size(0) + get_global_id(0);
    int4 place = (int4)(get_group_id(0), get_local_id(0), get_group_id(1), get_num_groups(1));
    vstore4(place, item, places);
}
