package hostfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestFilesAsTheyAreWritten(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"saved on Windows": {"\ufeff# ours\r\n n[1-2] # fast\r\n\r\nn1\rb.example", "[{n1 0} {n2 0} {b.example 0}]"},
		"lists":            {"n[1, 3], m1 ,\u00a0m2,M1", "[{n1 0} {n3 0} {m1 0} {m2 0}]"},
		"addresses":        {"127.0.0.[1-2]\n3rd.example.\n", "[{127.0.0.1 0} {127.0.0.2 0} {3rd.example. 0}]"},
		"PBS and LSF":      {"n2.hpc\nn2.hpc\nn1.hpc\nn1.hpc\nn2.hpc\n", "[{n2.hpc 0} {n1.hpc 0}]"},
		"a large PBS job":  {strings.Repeat("x3005c0s13b0n0.hsn.cluster.example\n", 100000), "[{x3005c0s13b0n0.hsn.cluster.example 0}]"},
		"LSB_HOSTS":        {"a a b b\n", "[{a 0} {b 0}]"},
		"LSB_MCPU_HOSTS":   {"a 1 b 16 a 15 \n", "[{a 16} {b 16}]"},
		"Grid Engine":      {"n1 4 all.q@n1 UNDEFINED\nn2 2 all.q@n2 0,0:0,1\nn1 1 long.q@n1 <NULL>\nn3 1 n3.q UNDEFINED\n", "[{n1 5} {n2 2} {n3 1}]"},
		"Open MPI":         {"n1 slots=2 max_slots=8\nn2\tslots=4\n", "[{n1 2} {n2 4}]"},
		"MPICH":            {"n[1-2]:8\n", "[{n1 8} {n2 8}]"},
	} {
		hosts, err := Read(strings.NewReader(c.file))
		if got := fmt.Sprint(hosts); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"# nothing":                        "no host",
		"a\n-oOption":                      `line 2: "-oOption" is not a host name`,
		"a;b":                              "not a host name",
		"me@a":                             "not a host name",
		"2":                                `"2" is not a host name`,
		"a,2":                              `"2" is not a host name`,
		"a 2 3":                            `"3" is not a host name`,
		"a 2.5":                            `"2.5" is not a host name`,
		"a 0x10":                           `"0x10" is not a host name`,
		"a 0,1 0 1":                        "not a slot count",
		"a..b":                             "not a host name",
		"a 0":                              "not a slot count",
		"a:ib0":                            "not a slot count",
		"a slots=":                         "not a slot count",
		":4":                               "follows no host",
		"host slots\na 4":                  "has a slot count",
		"a 4 all.q":                        "has a slot count",
		"a\x00":                            "UTF-16",
		"n[1-2":                            "never closed",
		"n[1-5000]":                        "4096",
		strings.Repeat("n[1-4000]\n", 263): "limit",
	} {
		if _, err := Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzHostFile(f *testing.F) {
	f.Add("n[1-2] 2\n# x\nb:1\nc 1 q@c UNDEFINED")
	f.Fuzz(func(t *testing.T, file string) {
		hosts, err := Read(strings.NewReader(file))
		if (err == nil) != (len(hosts) > 0) {
			t.Fatal(hosts, err)
		}
		for _, host := range hosts {
			if isDigits(host.Name) || host.Name[0] == '-' || strings.ContainsAny(host.Name, " @:;'\"$") || host.Slots < 0 {
				t.Fatal(host)
			}
		}
	})
}
