/* Times a call of the public API for a while, and prints the seconds that one takes. */
#include <phorl/phorl.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static phorl_error error;

static void require(phorl_status status)
{
    if (status == PHORL_OK)
        return;
    fprintf(stderr, "time-api: %s\n", error.message);
    exit(EXIT_FAILURE);
}

static double *new_array(size_t count)
{
    double *array = calloc(count, sizeof *array);
    if (!array) {
        perror("time-api");
        exit(EXIT_FAILURE);
    }
    return array;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* For each row, with both kinds of uncertainty. */
static double time_prediction(const phorl_run *run, const phorl_log *log, double seconds)
{
    size_t rows = phorl_log_rows(log);
    size_t size = rows * (size_t)phorl_plant_count(phorl_run_plant(run), PHORL_STATES);
    double *arrays = new_array(4 * size), done = 0;
    phorl_prediction out = {arrays, arrays + size, arrays + 2 * size, arrays + 3 * size};
    require(phorl_run_predict(run, log, 1, 1, NULL, &out, &error));
    double start = now();
    do {
        require(phorl_run_predict(run, log, 1, 1, NULL, &out, &error));
        done += (double)rows;
    } while (now() - start < seconds);
    double taken = now() - start;
    free(arrays);
    return taken / done;
}

/* The controller sees the log's predicted states, so the plant must observe its states alone. */
static double time_step(const phorl_run *run, const phorl_log *log, double seconds)
{
    const phorl_plant *plant = phorl_run_plant(run);
    size_t rows = phorl_log_rows(log), width = (size_t)phorl_plant_count(plant, PHORL_STATES);
    double *states = new_array(rows * width), done = 0;
    double *action = new_array((size_t)phorl_plant_count(plant, PHORL_ACTIONS));
    phorl_controller *controller = NULL;
    require(phorl_run_predict(run, log, 1, 1, NULL, &(phorl_prediction){.mean = states}, &error));
    require(phorl_controller_create(run, &controller, &error));
    clock_t start = clock(); /* one thread, so this is the time that it takes on an idle machine */
    do {
        for (size_t row = 0; row < rows; row++)
            phorl_controller_step(controller, states + row * width, NULL, action);
        done += (double)rows;
    } while ((double)(clock() - start) < seconds * CLOCKS_PER_SEC);
    double taken = (double)(clock() - start) / CLOCKS_PER_SEC;
    phorl_controller_free(controller);
    free(action);
    free(states);
    return taken / done;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: time-api predict|step RUN LOG SECONDS\n", stderr);
        return EXIT_FAILURE;
    }
    phorl_init();
    phorl_run *run = NULL;
    phorl_log *log = NULL;
    require(phorl_run_open(argv[2], NULL, NULL, &run, &error));
    require(phorl_log_read(phorl_run_plant(run), &(const char *){argv[3]}, 1, NULL, &log, &error));
    bool stepping = strcmp(argv[1], "step") == 0;
    printf("%g\n", (stepping ? time_step : time_prediction)(run, log, strtod(argv[4], NULL)));
    phorl_log_free(log);
    phorl_run_free(run);
    return EXIT_SUCCESS;
}
