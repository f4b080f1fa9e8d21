/* Sliding-window coordinates. A position is an int4: three spatial coordinates, then the sample. */

/* Returns the input position of an output pixel's first tap, which may lie in the padding. */
int4 window_origin(const sliding_window *w, uint pixel)
{
    int at[WINDOW_AXES];
#pragma unroll
    for (int i = WINDOW_AXES - 1; i >= 0; i--) {
        const uint outer = pixel / w->axes[i].output;
        at[i] = (int)(pixel - outer * w->axes[i].output) * w->axes[i].stride - w->axes[i].before;
        pixel = outer;
    }
    return (int4)(at[0], at[1], at[2], (int)pixel);
}

/* Returns a tap's offset from the first tap. */
int4 window_reach(const sliding_window *w, int first, int second, int third)
{
    return (int4)(first * w->axes[0].dilation, second * w->axes[1].dilation,
                  third * w->axes[2].dilation, 0);
}

/* Returns the index of the input pixel at a position, or -1 outside the image. */
int window_pixel(const sliding_window *w, int4 at)
{
    const window_axis *a = w->axes;
    if ((uint)at.x >= a[0].input || (uint)at.y >= a[1].input || (uint)at.z >= a[2].input)
        return -1;
    return ((at.w * a[0].input + at.x) * a[1].input + at.y) * a[2].input + at.z;
}
