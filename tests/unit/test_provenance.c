#include "push/provenance.h"
#include "support/unit.h"

#include <stdio.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void units_and_containers_come_from_cgroups(void **state)
{
    (void)state;
    static const struct {
        const char *cgroups, *unit, *container;
    } cases[] = {
        {"0::/system.slice/nginx.service\n", "nginx.service", ""},
        {"0::/user.slice/user@1000.service/app.slice/mail.service/worker\n", "mail.service", ""},
        {"0::/system.slice/docker-" ID ".scope\n", "", ID},
        {"0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope\n", "", ID},
        {"0::/machine.slice/libpod-" ID ".scope/system.slice/cron.service\n", "cron.service", ID},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n", "libpod-conmon-" ID ".scope", ""},
        {"3:cpu:/other.service\n1:name=systemd:/docker/" ID "\n0::/\n", "", ID},
        {"0::/" ID "0\n", "", ""},
        {"", "", ""},
    };
    struct us_provenances known = {0};
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        char text[256];
        struct us_provenance found;
        snprintf(text, sizeof text, "%s", cases[i].cgroups);
        assert_true(us_provenances_parse_cgroups(&known, text, &found));
        assert_string_equal(found.unit ? found.unit : "", cases[i].unit);
        assert_string_equal(found.container ? found.container : "", cases[i].container);
    }
    us_provenances_free(&known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(units_and_containers_come_from_cgroups)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
