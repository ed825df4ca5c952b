#include "cli.h"

#include "data/log.h"
#include "plant/settings.h"

#include <string.h>

void print_overview(FILE *stream)
{
    fputs("phorl learns a model and a better controller from a plant's logs and known physics.\n\n"
          "usage: phorl COMMAND ARGUMENTS\n\n",
          stream);
    for (const command *c = commands; c->name; c++)
        fprintf(stream, "  %-9s %s\n", c->name, c->purpose);
    fprintf(stream, "\nexample: %s\n\nphorl COMMAND --help says more.\n", commands->example);
}

static void print_settings(const char *section, const phorl_setting *table)
{
    printf("\n%s settings, for the plant file or --set:\n", section);
    for (const phorl_setting *setting = table; setting->name; setting++)
        printf("  %s.%-*s %s%s%s%s\n", section, 19 - (int)strlen(section), setting->name,
               setting->help, setting->initial ? " (" : "",
               setting->initial ? setting->initial : "", setting->initial ? ")" : "");
}

void print_help(const command *c)
{
    printf("phorl %s: %s\n\nusage: phorl %s %s\n\n", c->name, c->purpose, c->name, c->usage);
    print_options(c);
    if (strstr(c->usage, "[PLANT]"))
        puts("\nAn HDF5 dataset needs no PLANT. For a CSV file, `phorl init` starts one.");
    if (strstr(c->usage, "LOG"))
        print_settings("log", phorl_log_setting_table);
    if (c->takes & TAKES_TEST)
        print_settings("model", phorl_model_setting_table);
    if (c->takes & (TAKES_ALGO | TAKES_SHAPED))
        print_settings("shaping", phorl_shaping_setting_table);
    if (c->takes & TAKES_ALGO)
        print_settings("policy", phorl_policy_setting_table);
    if (c->takes & TAKES_PROCESS)
        print_settings("evaluate", phorl_evaluate_setting_table);
    printf("\nexample: %s\n", c->example);
}
