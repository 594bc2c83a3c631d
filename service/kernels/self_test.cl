// A known answer, which a device must compute before it is trusted.

kernel void self_test(global const int *input, global int *output) {
    int i = get_global_id(0);
    output[i] = max(input[2 * i], input[2 * i + 1]);
}
