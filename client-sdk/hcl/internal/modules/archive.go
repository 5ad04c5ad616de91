package modules

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"

	"github.com/ulikunitz/xz"
)

// limits bound what an archive unpacks to.
type limits struct {
	bytes   int64
	entries int
}

var usualLimits = limits{bytes: 2 << 30, entries: 200_000}

const longestLink = 4096

// An unpacker writes through an os.Root, which follows no link out of its folder.
type unpacker struct {
	root       *os.Root
	most, used limits
}

// unpack makes the folder. It tells the format by the content, since servers often misname it.
func unpack(file *os.File, folder string, most limits) error {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{root: root, most: most}
	if err = u.archive(file); err == nil {
		err = u.checkLinks()
	}
	if err != nil {
		return fmt.Errorf("the archive cannot be unpacked: %w", err)
	}
	return nil
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

func (u *unpacker) archive(file *os.File) (err error) {
	buffered := bufio.NewReader(fromStart(file))
	start, _ := buffered.Peek(512)
	var stream io.Reader = buffered
	switch {
	case bytes.HasPrefix(start, []byte("PK")):
		return u.zip(file)
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		stream, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(start, []byte("BZh")):
		stream = bzip2.NewReader(buffered)
	case bytes.HasPrefix(start, []byte("\xfd7zXZ")):
		stream, err = xz.NewReader(buffered)
	case len(start) < 512 || string(start[257:262]) != "ustar":
		err = errors.New("it is neither a zip nor a tar file")
	}
	if err != nil {
		return err
	}
	return u.tar(stream)
}

func (u *unpacker) zip(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return err
		}
		var target []byte
		if entry.Mode()&fs.ModeSymlink != 0 {
			target, err = io.ReadAll(io.LimitReader(content, longestLink))
		}
		if err == nil {
			err = u.add(entry.Name, entry.Mode(), string(target), content)
		}
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) tar(stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		entry, err := archive.Next()
		switch {
		case err == io.EOF:
			// A compressor's checksum comes after the archive's own end.
			_, err = io.Copy(io.Discard, io.LimitReader(stream, u.most.bytes))
			return err
		case err != nil:
		case entry.Typeflag == tar.TypeXGlobalHeader:
			err = u.count()
		case entry.Typeflag == tar.TypeLink:
			err = u.add(entry.Name, 0, entry.Linkname, nil)
		default:
			err = u.add(entry.Name, entry.FileInfo().Mode(), entry.Linkname, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) count() error {
	if u.used.entries++; u.used.entries > u.most.entries {
		return fmt.Errorf("it holds over %d files", u.most.entries)
	}
	return nil
}

// add writes one entry. One with no content is a hard link.
func (u *unpacker) add(name string, mode fs.FileMode, target string, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return leadsOut(name)
	}
	name = path.Clean(name)
	if err := errors.Join(u.count(), u.root.MkdirAll(path.Dir(name), 0o777)); err != nil {
		return err
	}
	switch {
	case mode.IsDir():
		return u.root.MkdirAll(name, 0o777)
	case mode&fs.ModeSymlink != 0:
		return u.root.Symlink(target, name)
	case content == nil:
		return u.root.Link(target, name)
	case !mode.IsRegular():
		return fmt.Errorf("%q is neither a file, a folder nor a link", name)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666|mode&0o111)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, u.most.bytes-u.used.bytes+1))
	if u.used.bytes += size; u.used.bytes > u.most.bytes {
		err = fmt.Errorf("it holds over %d MiB", u.most.bytes>>20)
	}
	return errors.Join(err, file.Close())
}

// checkLinks comes last, since one link can change where another leads.
func (u *unpacker) checkLinks() error {
	return fs.WalkDir(u.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		if _, err := u.root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return leadsOut(name)
		}
		return nil
	})
}

func leadsOut(name string) error { return fmt.Errorf("%q leads out of the module's folder", name) }
