#include "cli/command.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 100, LEAST_GAP = 2, COMMAND_WIDTH = 14 };

void print_overview(void)
{
    puts("qrt quantizes models to INT8 and runs them.\n\n"
         "Usage: qrt COMMAND [OPTIONS]\n\n"
         "Commands:");
    for (const command *const *c = all_commands; *c; c++)
        printf("  %-*s%s\n", COMMAND_WIDTH, (*c)->name, (*c)->summary);
    puts("\nMODEL is an .onnx file, an OpenVINO .xml file, or a folder in Hugging Face's layout.\n"
         "`qrt COMMAND --help` lists a command's options, and `qrt --version` gives the version.");
}

/* Word-wraps `text` between HELP_COLUMN, where the cursor already is, and HELP_WIDTH. */
static void print_wrapped(const char *text)
{
    int column = HELP_COLUMN;
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", HELP_COLUMN, "") - 1;
        column += printf("%s%.*s", column > HELP_COLUMN ? " " : "", length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_option(arena *a, const option *o)
{
    const char *flags = flag_for(a, o->name);
    if (o->alias)
        flags = arena_printf(a, "%s, %s", flags, flag_for(a, o->alias));
    if (o->placeholder)
        flags = arena_printf(a, "%s %s", flags, o->placeholder);
    const char *const *choices = option_choices(a, o);
    for (size_t i = 0; choices && choices[i]; i++)
        flags = arena_printf(a, "%s%c%s", flags, i ? '|' : ' ', choices[i]);
    const int column = printf("  %s", flags);
    if (column > HELP_COLUMN - LEAST_GAP)
        printf("\n%*s", HELP_COLUMN, "");
    else
        printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(o->help);
}

void print_command_help(arena *a, const command *c)
{
    printf("%s.\n\nUsage:\n", c->summary);
    for (const char *form = c->usage; *form;) {
        const int length = (int)strcspn(form, "\n");
        printf("  qrt %.*s\n", length, form);
        form += length + (form[length] == '\n');
    }
    for (const option_group *const *group = c->groups; *group; group++) {
        printf("\n%s:\n", (*group)->title);
        for (const option *const *o = options_of(a, GROUPS(*group)); *o; o++)
            print_option(a, *o);
    }
}
