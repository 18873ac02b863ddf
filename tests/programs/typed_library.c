/* A library whose frames and types must be found wherever its debug information is kept. */
#include <stddef.h>

typedef struct shape_tag shape_t;

struct shape_tag {
    char kind;
    struct {
        long width;
        union {
            int radius;
            struct {
                short rows, columns;
            } grid;
        };
    } extent;
    const volatile struct corner_tag {
        double x, y;
    } corner;
    unsigned flag : 1;
};

shape_t shape;
struct only_declared *opaque;

/* What the compiler itself says. */
const size_t shape_layout[] = {sizeof(shape_t), offsetof(shape_t, extent),
                               offsetof(shape_t, extent.grid.columns), offsetof(shape_t, corner.y)};

void call_back(void (*callback)(int))
{
    callback(0); /* line: call_back */
    shape.kind++;
}
