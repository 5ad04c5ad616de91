package funcs

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/crypto/ssh"
)

type digest struct {
	start func() hash.Hash
	write func([]byte) string
}

// Each is a function of a string, and with "file" before its name, of a file.
var digests = map[string]digest{
	"base64sha256": {sha256.New, toBase64},
	"base64sha512": {sha512.New, toBase64},
	"md5":          {md5.New, hex.EncodeToString},
	"sha1":         {sha1.New, hex.EncodeToString},
	"sha256":       {sha256.New, hex.EncodeToString},
	"sha512":       {sha512.New, hex.EncodeToString},
}

func (d digest) of(content io.Reader) (string, error) {
	state := d.start()
	_, err := io.Copy(state, content)
	return d.write(state.Sum(nil)), err
}

func cryptoFunctions() map[string]builtin {
	functions := map[string]builtin{
		"rsadecrypt": define(cty.String, rsaDecrypt, text("ciphertext"), text("privatekey")),
		"uuidv5":     define(cty.String, nameBasedUUID, text("namespace"), text("name")),
	}
	for name, digest := range digests {
		functions[name] = defineText("str", func(content string) (string, error) {
			return digest.of(strings.NewReader(content))
		})
	}
	return functions
}

func rsaDecrypt(args []cty.Value) (cty.Value, error) {
	ciphertext, err := fromBase64(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	parsed, err := ssh.ParseRawPrivateKey([]byte(args[1].AsString()))
	key, isRSA := parsed.(*rsa.PrivateKey)
	if err != nil || !isRSA {
		return cty.NilVal, function.NewArgErrorf(1, "an RSA private key in PEM form, without a passphrase, is required")
	}
	plain, err := rsa.DecryptPKCS1v15(nil, key, ciphertext)
	if err != nil {
		return cty.NilVal, fmt.Errorf("the text was not encrypted for this key with PKCS #1 v1.5 padding: %w", err)
	}
	return cty.StringVal(string(plain)), nil
}

var uuidNamespaces = map[string]uuid.UUID{
	"dns": uuid.NameSpaceDNS, "oid": uuid.NameSpaceOID, "url": uuid.NameSpaceURL, "x500": uuid.NameSpaceX500,
}

func nameBasedUUID(args []cty.Value) (cty.Value, error) {
	namespace, named := uuidNamespaces[args[0].AsString()]
	if !named {
		var err error
		if namespace, err = uuid.Parse(args[0].AsString()); err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "%q is not dns, oid, url, x500 or a UUID", args[0].AsString())
		}
	}
	return cty.StringVal(uuid.NewSHA1(namespace, []byte(args[1].AsString())).String()), nil
}
