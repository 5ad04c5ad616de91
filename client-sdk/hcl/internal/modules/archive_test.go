package modules

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tarOf takes "NAME", "LINK -> TARGET" and "HARD LINK => TARGET". A file holds its name.
func tarOf(names ...string) []byte {
	var buffer bytes.Buffer
	compressed := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressed)
	for _, name := range names {
		if link, target, ok := strings.Cut(name, " -> "); ok {
			archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target})
		} else if link, target, ok := strings.Cut(name, " => "); ok {
			archive.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: link, Linkname: target})
		} else {
			archive.WriteHeader(&tar.Header{Name: name, Mode: 0o4755, Size: int64(len(name))})
			archive.Write([]byte(name))
		}
	}
	archive.Close()
	compressed.Close()
	return buffer.Bytes()
}

func zipOf(names ...string) []byte {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range names {
		header, content := &zip.FileHeader{Name: name}, name
		header.SetMode(0o755)
		if link, target, ok := strings.Cut(name, " -> "); ok {
			header.Name, content = link, target
			header.SetMode(fs.ModeSymlink)
		}
		file, _ := archive.CreateHeader(header)
		file.Write([]byte(content))
	}
	archive.Close()
	return buffer.Bytes()
}

func unpackBytes(t *testing.T, archive []byte) (folder string, err error) {
	parent := t.TempDir()
	file, err := os.Create(filepath.Join(parent, "archive"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.Write(archive)
	folder = filepath.Join(parent, "module")
	err = unpack(file, folder, limits{bytes: 100, entries: 5})
	if entries, _ := os.ReadDir(parent); len(entries) != 2 {
		t.Errorf("beside the module are %v", entries)
	}
	return folder, err
}

func TestLinksAndModesSurvive(t *testing.T) {
	for _, pack := range []func(...string) []byte{tarOf, zipOf} {
		folder, err := unpackBytes(t, pack("./a/run.sh", "b/link -> ../a/run.sh", "dangling -> gone"))
		info, _ := os.Stat(filepath.Join(folder, "b/link"))
		if err != nil || info == nil || info.Mode()&0o100 == 0 || info.Mode()&fs.ModeSetuid != 0 {
			t.Errorf("%v, %v", info, err)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	refuses := func(archive []byte, want string) {
		t.Helper()
		if _, err := unpackBytes(t, archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
	for _, pack := range []func(...string) []byte{tarOf, zipOf} {
		refuses(pack("a/../../out"), "leads out")
		refuses(pack(filepath.Join(t.TempDir(), "out")), "leads out")
		refuses(pack("up -> ../gone"), "leads out")
		refuses(pack("away -> "+t.TempDir()), "leads out")
		refuses(pack("up -> here/..", "here -> ."), "leads out")
		refuses(pack("up -> ..", "up/out"), "escapes")
		refuses(pack("1", "2", "3", "4", "5", "6"), "over 5 files")
		refuses(pack(strings.Repeat("a", 60), strings.Repeat("b", 60)), "MiB")
		whole := pack("main.tf")
		refuses(whole[:len(whole)-4], "cannot be unpacked")
	}
	refuses(tarOf("copy => ../archive"), "escapes")
	refuses([]byte("<html>Sign in</html>"), "neither a zip nor a tar")
}
