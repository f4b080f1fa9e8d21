/* Where the taps of a sliding window fall. A place is a pixel's three coordinates, then its sample.
 */

/* Of the first tap for a pixel of the result. It may lie in the padding. */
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

/* The distance from there to a tap. */
int4 window_reach(const sliding_window *w, int first, int second, int third)
{
    return (int4)(first * w->axes[0].dilation, second * w->axes[1].dilation,
                  third * w->axes[2].dilation, 0);
}

/* The number of the input's pixel, or -1 outside the image. */
int window_pixel(const sliding_window *w, int4 at)
{
    const window_axis *a = w->axes;
    if ((uint)at.x >= a[0].input || (uint)at.y >= a[1].input || (uint)at.z >= a[2].input)
        return -1;
    return ((at.w * a[0].input + at.x) * a[1].input + at.y) * a[2].input + at.z;
}
