package program

import (
	"fmt"
	"strings"
	"testing"

	"resmon.invalid/hcl/internal/config/configtest"
)

func TestCalls(t *testing.T) {
	call := func(source string) string { return "module \"m\" {\n source = " + source + "\n}\n" }
	for name, c := range map[string]struct{ files, want string }{
		"local":                 {call(`"./a/../b/"`) + call(`"../c"`) + call(`"./b"`), `["/c","/root/b"]`},
		"remote":                {call(`"acme/net/aws"`) + call(`"git::https://${var.host}/a"`) + call("var.any"), `[]`},
		"endings":               {call(`"./a"`) + "-- root/main.tofu\n" + call(`"./b"`) + "-- root/x.txt\n" + call(`"./c"`), `["/root/a","/root/b"]`},
		"json":                  {"\n-- root/a.tf.json\n" + `{"module": {"m": {"source": "./a"}, "n": {"source": "./b/${var.x}"}}}`, `["/root/a","/root/b/*"]`},
		"one level":             {call(`"./a"`) + "-- root/a/main.tf\n" + call(`"./b"`), `["/root/a"]`},
		"broken":                {call(`"./a"`) + "resource {{\n-- root/b.tf.json\n{\n-- root/c.tf\n" + call(`"./c"`), `["/root/a","/root/c"]`},
		"after an open brace":   {"resource \"a\" \"b\" {\n" + call(`"../a"`), `["/a"]`},
		"after an open quote":   {"locals {\n a = \"${b\n}\n" + call(`"../a"`) + call(`"acme/net/aws"`), `["/a"]`},
		"after an open heredoc": {"locals {\n a = <<END\n}\n" + call(`"../a"`), `["/a"]`},
		"in a broken call": {
			"module \"m\" {\n a = [\n source = \"../a\"\n}\nmodule \"n\"\n source = \"../b\"\n}\n" + call(`"../c`), `["/a","/b","/c"]`,
		},
		"broken, with locals": {"output \"o\" {\nlocals { in = \"../mods\" }\n" + call(`"${local.in}/a"`), `["/mods/a"]`},
		"broken, and no call": {
			"module \"m\" {\n # source = \"../a\"\nresource \"a\" \"b\" {\n source = \"../b\"\n}\n", `[]`,
		},
		"defaults": {
			call(`"${local.in}/v${var.n}"`) + "variable \"n\" { default = 2 }\nlocals { in = \"${path.module}/mods\" }", `["/root/mods/v2"]`,
		},
		"open":     {call(`"../mods/net-${lower(var.x)}/a"`), `["/mods/*"]`},
		"circular": {call(`"./mods/${local.a}"`) + `locals { a = "${local.a}${local.a}" }`, `["/root/mods/*"]`},
	} {
		t.Run(name, func(t *testing.T) {
			top := configtest.Folder(t, "-- root/main.tf\n"+c.files)
			var out strings.Builder
			configtest.Must(t, Calls(strings.NewReader(fmt.Sprintf("[%q, %q]", top+"/root", top+"/missing")), &out))
			if got := strings.TrimSpace(strings.ReplaceAll(out.String(), top, "")); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
