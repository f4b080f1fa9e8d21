/* Colour pictures of overlapping shapes, the "dead leaves" model of natural images. They show
 * nothing, but have the range of brightness, contrast, edges and textures that photographs have. */
#include "tasks/batching/made_up.h"

#include "tasks/batching/random.h"
#include "tasks/data/images.h"

#include <math.h>

enum { SIDE = 256, CHANNELS = 3, PICTURE_BYTES = SIDE * SIDE * CHANNELS };
enum { FEWEST_SHAPES = 20, MOST_SHAPES = 1000 };

/* In pixels. */
#define LEAST_RADIUS 3.0
#define SHORTEST_STRIPE_PERIOD 5.0
#define LONGEST_STRIPE_PERIOD 40.0

/* What the shapes of one picture share. Colours run from 0 to 1. */
typedef struct scene {
    double brightness, contrast, saturation;
} scene;

typedef struct shape {
    double x, y, radius; /* of the longer axis */
    double aspect, cosine, sine;
    bool is_box; /* else an ellipse */
    double colour[CHANNELS];
    double shading, grain, stripes, stripe_period;
} shape;

static double between(uint64_t *random, double low, double high)
{
    return low + (high - low) * random_uniform(random);
}

/* Log-uniform. */
static double log_between(uint64_t *random, double low, double high)
{
    return low * pow(high / low, random_uniform(random));
}

/* Most textures are faint. */
static double texture_strength(uint64_t *random, double most)
{
    return most * pow(random_uniform(random), 4);
}

static shape random_shape(uint64_t *random, const scene *in, double radius)
{
    shape s = {.radius = radius};
    s.x = between(random, 0, SIDE);
    s.y = between(random, 0, SIDE);
    s.aspect = log_between(random, 1, 6);
    const double angle = between(random, 0, M_PI);
    s.cosine = cos(angle);
    s.sine = sin(angle);
    s.is_box = random_bits(random, 1);
    const double grey = in->brightness + in->contrast * between(random, -1, 1);
    for (int c = 0; c < CHANNELS; c++)
        s.colour[c] = grey + in->saturation * between(random, -1, 1);
    s.shading = texture_strength(random, in->contrast);
    s.grain = texture_strength(random, in->contrast / 4);
    s.stripes = texture_strength(random, in->contrast / 4);
    s.stripe_period = log_between(random, SHORTEST_STRIPE_PERIOD, LONGEST_STRIPE_PERIOD);
    return s;
}

static void paint_pixel(uint64_t *random, const shape *s, int x, int y, uint8_t *pixel)
{
    const double along = (x - s->x) * s->cosine + (y - s->y) * s->sine;
    const double across = (y - s->y) * s->cosine - (x - s->x) * s->sine;
    const double u = along / s->radius, v = across * s->aspect / s->radius;
    if (s->is_box ? u * u > 0.5 || v * v > 0.5 : u * u + v * v > 1)
        return;
    const double texture = s->shading * u + s->grain * between(random, -1, 1) +
                           s->stripes * sin(2 * M_PI * across / s->stripe_period);
    for (int c = 0; c < CHANNELS; c++)
        pixel[c] = (uint8_t)(UINT8_MAX * fmin(fmax(s->colour[c] + texture, 0), 1));
}

static void paint_shape(uint64_t *random, const shape *s, uint8_t *pixels)
{
    const int left = (int)fmax(s->x - s->radius, 0), right = (int)fmin(s->x + s->radius + 1, SIDE);
    const int top = (int)fmax(s->y - s->radius, 0), bottom = (int)fmin(s->y + s->radius + 1, SIDE);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++)
            paint_pixel(random, s, x, y, pixels + (size_t)(y * SIDE + x) * CHANNELS);
}

/* The first shape is the background. Of the others, small ones are the most frequent. */
static void paint_picture(uint64_t random, uint8_t *pixels)
{
    scene in;
    in.brightness = between(&random, 0.3, 0.7);
    in.contrast = between(&random, 0.2, 0.5);
    in.saturation = log_between(&random, 0.05, 0.5);
    const int count = (int)log_between(&random, FEWEST_SHAPES, MOST_SHAPES);
    for (int i = 0; i < count; i++) {
        const double radius = LEAST_RADIUS / between(&random, LEAST_RADIUS / SIDE, 0.5);
        const shape s = random_shape(&random, &in, i == 0 ? 16 * SIDE : radius);
        paint_shape(&random, &s, pixels);
    }
}

dataset *made_up_pictures(arena *a, size_t first, size_t count)
{
    uint8_t *pixels = arena_alloc(a, count, PICTURE_BYTES);
    uint64_t seeds = 0;
    for (size_t i = 0; i < first + count; i++) {
        const uint64_t seed = random_bits(&seeds, 53);
        if (i >= first)
            paint_picture(seed, pixels + (i - first) * PICTURE_BYTES);
    }
    image_set *images = ARENA_NEW(a, image_set, 1);
    *images = (image_set){.pixels = pixels, .height = SIDE, .width = SIDE, .channels = CHANNELS};
    dataset *data = ARENA_NEW(a, dataset, 1);
    *data = (dataset){.path = "the made-up pictures", .count = count, .images = images};
    return data;
}
