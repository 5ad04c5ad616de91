package resmon

import (
	"fmt"
	"strings"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Export adds to the stack's outputs.
func (c *Context) Export(name string, value any) {
	source := caller()
	outputs, err := encodeMap(Map{name: value})
	if err != nil {
		c.failAt(source, err)
		return
	}
	c.send(source, &pb.ClientMessage{Kind: &pb.ClientMessage_Export{Export: &pb.Export{Outputs: outputs, Source: source}}})
}

// DeleteFirst deletes dropped resources, by name, address or glob, before the creates that are
// declared after it.
func (c *Context) DeleteFirst(pattern string) {
	marker := &pb.DeleteMarker{Target: pattern, Source: caller()}
	c.send(marker.Source, &pb.ClientMessage{Kind: &pb.ClientMessage_DeleteMarker{DeleteMarker: marker}})
}

// Info adds a note to the run's events.
func (c *Context) Info(message string) { c.log(pb.Severity_SEVERITY_INFO, message) }

// Warn adds a warning to the run's events.
func (c *Context) Warn(message string) { c.log(pb.Severity_SEVERITY_WARNING, message) }

func (c *Context) log(severity pb.Severity, message string) {
	note := &pb.Diagnostic{Severity: severity, Message: message, Source: caller()}
	c.send(note.Source, &pb.ClientMessage{Kind: &pb.ClientMessage_Log{Log: note}})
}

// ProjectName is the name of the stack's project.
func (c *Context) ProjectName() string { return c.start.GetStack().GetProject() }

// StackName is the name of the stack, such as "dev".
func (c *Context) StackName() string { return c.start.GetStack().GetStack() }

// IsDryRun reports whether this execution changes nothing. A program that asks is executed for
// every pass.
func (c *Context) IsDryRun() bool {
	c.dependsOnPass.Store(true)
	return c.start.Kind != pb.PassKind_PASS_KIND_APPLY
}

// Config returns a plain value, if it is set. A key with no "namespace:" belongs to the project,
// and anything but a string is JSON text. Reading a secret this way fails the program.
func (c *Context) Config(key string) (text string, ok bool) {
	if c.setting(key) == nil {
		return "", false
	}
	text, err := c.RequireConfig(key)
	if err != nil {
		c.failAt(caller(), err)
	}
	return text, err == nil
}

// RequireConfig returns a plain value that must be set.
func (c *Context) RequireConfig(key string) (string, error) {
	switch value := c.setting(key); {
	case value == nil:
		return "", fmt.Errorf("config `%s` is not set: run `resmon config set %[1]s VALUE`", key)
	case value.Secret:
		return "", fmt.Errorf("config `%s` is a secret: read it with SecretConfig", key)
	default:
		return value.Text, nil
	}
}

// SecretConfig returns a value that must be set, as a secret.
func (c *Context) SecretConfig(key string) Output {
	value := c.setting(key)
	if value == nil {
		c.failAt(caller(), fmt.Errorf("config `%s` is not set: run `resmon config set --secret %[1]s VALUE`", key))
	}
	output := Secret(value.GetText())
	output.ctx = c
	return output
}

func (c *Context) setting(key string) *pb.ConfigValue {
	return c.start.Config[qualified(c.ProjectName(), key)]
}

func qualified(project, key string) string {
	if strings.Contains(key, ":") {
		return key
	}
	return project + ":" + key
}
