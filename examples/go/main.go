// Two services whose config files each need the other's location, which has a generated name.
package main

import (
	"encoding/json"

	resmon "resmon.invalid/sdk"
)

const file = "resmon:local:File"

func main() { resmon.Main(program) }

func program(ctx *resmon.Context) error {
	folder := ctx.Resource("resmon:local:Directory", "out", resmon.Map{"path": "out"})
	key := ctx.Resource("resmon:local:Random", "key", resmon.Map{"length": 32, "secret": true})
	path := resmon.Concat(folder.Get("absolute_path"), "/", resmon.GeneratedName(""), ".conf")
	port, ok := ctx.Config("port")
	if !ok {
		port = "8080"
	}

	// This is a cycle. Deferred says where to cut it: web is created with a stand-in, then api,
	// and then web is updated, all in one run.
	backend := resmon.Deferred(ctx.Ref(file, "api").Get("absolute_path"), "none")
	web := ctx.Resource(file, "web", resmon.Map{
		"path":    path,
		"content": resmon.ToJSON(resmon.Map{"backend": backend, "port": json.Number(port)}),
	})
	api := ctx.Resource(file, "api", resmon.Map{
		"path":    path,
		"content": resmon.ToJSON(resmon.Map{"allow": web.Get("absolute_path"), "key": key.Get("result")}),
	})

	ctx.Export("web", web.Get("absolute_path"))
	ctx.Export("api", api.Get("absolute_path"))
	ctx.Export("version", resmon.Apply(ctx, web.Get("sha256"), func(digest string) (string, error) {
		return digest[:8], nil
	}))
	return nil
}
