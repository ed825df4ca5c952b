/* Fitted parameters: where they are searched, and what the log says of them. */
#include "model/problem.h"

#include "base/json.h"

/* A range of a decade or more is searched in logarithms. */
static bool is_wide(const phorl_parameter *parameter)
{
    return parameter->low > 0 && parameter->high >= 10 * parameter->low;
}

double phorl_parameter_value(const phorl_parameter *parameter, double position)
{
    if (is_wide(parameter))
        return parameter->low * pow(parameter->high / parameter->low, phorl_logistic(position));
    return parameter->low + (parameter->high - parameter->low) * phorl_logistic(position);
}

double phorl_parameter_position(const phorl_parameter *parameter)
{
    double share =
        is_wide(parameter)
            ? log(parameter->value / parameter->low) / log(parameter->high / parameter->low)
            : (parameter->value - parameter->low) / (parameter->high - parameter->low);
    share = phorl_clamp(share, 0.01, 0.99);
    return log(share / (1 - share));
}

/* Not if its interval spans most of its range, or is held in only by the priors. */
static bool is_identifiable(const phorl_problem *p, int parameter)
{
    const double *row = p->covariance + parameter * p->covered;
    double z = p->point[parameter], reach = p->reach[parameter], from_priors = 0;
    for (int k = 0; k < p->physical; k++)
        from_priors += pow(phorl_firmness(&p->unknowns[k]) * row[k], 2);
    return from_priors < 0.5 * row[parameter] &&
           phorl_logistic(z + reach) - phorl_logistic(z - reach) < 0.5;
}

/* The names of what can make up for a change in a parameter. */
static json_t *partners_of(const phorl_problem *p, int parameter)
{
    const double *row = p->covariance + parameter * p->covered;
    json_t *partners = json_array();
    const char *last = NULL;
    for (int k = 0; k < p->physical; k++) {
        double correlation = row[k] / sqrt(row[parameter] * p->covariance[k * p->covered + k]);
        bool pinned = k < p->plant->parameter_count && is_identifiable(p, k);
        if (k != parameter && p->unknowns[k].name != last &&
            fabs(correlation) > (pinned ? 0.9 : 0.2))
            json_array_append_new(partners, json_string(last = p->unknowns[k].name));
    }
    return partners;
}

void phorl_report_parameters(const phorl_problem *p)
{
    phorl_model *model = p->fitting->model;
    for (int i = 0; i < p->plant->parameter_count; i++) {
        const phorl_parameter *parameter = &p->plant->parameters[i];
        json_t *entry =
            phorl_json_enter(phorl_json_enter(model->report, "parameters"), parameter->name);
        double z = p->point[i], reach = p->reach[i];
        phorl_json_set(entry, "value", model->coefficients[i]);
        phorl_json_set(entry, "low", phorl_parameter_value(parameter, z - reach));
        phorl_json_set(entry, "high", phorl_parameter_value(parameter, z + reach));
        json_object_set_new(entry, "identifiable", json_boolean(is_identifiable(p, i)));
        json_object_set_new(entry, "partners",
                            is_identifiable(p, i) ? json_array() : partners_of(p, i));
        if (fabs(phorl_logistic(z) - 0.5) > 0.495)
            PHORL_NOTE(model->report, "%s ended at the %s end of its fit range", parameter->name,
                       z > 0 ? "upper" : "lower");
    }
}
