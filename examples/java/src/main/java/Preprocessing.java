import com.drew.imaging.ImageMetadataReader;
import com.drew.imaging.ImageProcessingException;
import com.drew.metadata.exif.ExifIFD0Directory;
import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ComponentColorModel;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import javax.imageio.stream.MemoryCacheImageInputStream;

/** From a picture file to a model's input, as edgecnn's runtime does it. */
record Preprocessing(String method, int height, int width, int channels) {
    private static final int MAX_SIDE = 8192;

    /** Java2D's bilinear scaling skips pixels, which changes answers. This filter is the one used in training. */
    byte[] prepare(byte[] file) throws IOException {
        var picture = upright(decode(file), orientationOf(file));
        double across = (double) width / picture[0].length, down = (double) height / picture.length;
        double scale = method.equals("crop") ? Math.max(across, down) : Math.min(across, down);
        Filter[] columns = filters(picture[0].length, width, scale), rows = filters(picture.length, height, scale);
        int ground = groundOf(picture), line = width * channels;
        var narrow = new int[picture.length][line];
        for (int y = 0; y < picture.length; y++) {
            int[] row = picture[y];
            Arrays.setAll(narrow[y], i -> columns[i / channels].average(x -> level(row[x], i % channels, ground)));
        }
        var input = new byte[height * line];
        IntStream.range(0, input.length)
                .forEach(i -> input[i] = (byte) rows[i / line].average(y -> narrow[y][i % line]));
        return input;
    }

    /** A weighted mean of the pixels from `first` on. With no weights it is black, for `pad`. */
    private record Filter(int first, double[] weights) {
        int average(IntToDoubleFunction level) {
            double sum = 0;
            for (int i = 0; i < weights.length; i++) sum += weights[i] * level.applyAsDouble(first + i);
            return (int) Math.round(sum);
        }
    }

    /** Along one axis, the scaled picture covers `span` pixels of the input. Under `crop`, it overhangs. */
    private Filter[] filters(int from, int to, double scale) {
        double span = switch (method) {
            case "crop" -> from * scale;
            case "pad" -> Math.max(1, Math.rint(from * scale));
            default -> to;
        };
        double start = method.equals("pad") ? Math.floor((to - span) / 2) : (to - span) / 2;
        return IntStream.range(0, to).mapToObj(i -> {
            double centre = (i + 0.5 - start) * from / span, radius = Math.max(1, from / span);
            int first = (int) Math.max(0, Math.round(centre - radius));
            int end = centre < 0 || centre > from ? first : (int) Math.min(from, Math.round(centre + radius));
            var triangle = IntStream.range(first, end).mapToDouble(x -> radius - Math.abs(x + 0.5 - centre)).toArray();
            double sum = Arrays.stream(triangle).sum();
            return new Filter(first, Arrays.stream(triangle).map(weight -> weight / sum).toArray());
        }).toArray(Filter[]::new);
    }

    private double level(int colour, int channel, int ground) {
        double level = channels == 1 ? luma(colour) : colour >> (16 - 8 * channel) & 255;
        return ground + (level - ground) * (colour >>> 24) / 255;
    }

    private static double luma(int colour) {
        return 0.299 * (colour >> 16 & 255) + 0.587 * (colour >> 8 & 255) + 0.114 * (colour & 255);
    }

    /** What shows through a transparent picture: white, but black behind light strokes on a mostly clear canvas. */
    private static int groundOf(int[][] picture) {
        double opacity = Arrays.stream(picture).flatMapToInt(Arrays::stream).map(c -> c >>> 24).average().orElse(0);
        var strokes = Arrays.stream(picture).flatMapToInt(Arrays::stream).filter(c -> c >>> 24 > 0);
        return opacity < 127.5 && strokes.mapToDouble(Preprocessing::luma).average().orElse(0) > 170 ? 0 : 255;
    }

    private static BufferedImage decode(byte[] file) throws IOException {
        var stream = new MemoryCacheImageInputStream(new ByteArrayInputStream(file));
        var readers = ImageIO.getImageReaders(stream);
        if (!readers.hasNext()) throw new IOException("Post a JPEG, PNG, BMP, GIF or TIFF file as the body.");
        var reader = readers.next();
        try {
            reader.setInput(stream);
            if (reader.getWidth(0) > MAX_SIDE || reader.getHeight(0) > MAX_SIDE) {
                throw new IOException("Post a picture of up to " + MAX_SIDE + " pixels a side.");
            }
            return reader.read(0);
        } finally {
            reader.dispose();
        }
    }

    private static int orientationOf(byte[] file) {
        try {
            var metadata = ImageMetadataReader.readMetadata(new ByteArrayInputStream(file));
            var exif = metadata.getFirstDirectoryOfType(ExifIFD0Directory.class);
            var orientation = exif == null ? null : exif.getInteger(ExifIFD0Directory.TAG_ORIENTATION);
            return orientation == null ? 1 : orientation;
        } catch (ImageProcessingException | IOException damaged) {
            return 1;
        }
    }

    /** Rows of ARGB. ImageIO ignores the EXIF orientation. */
    private static int[][] upright(BufferedImage image, int orientation) {
        boolean sideways = orientation >= 5 && orientation <= 8;
        boolean mirrored = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
        boolean flipped = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
        int across = image.getWidth(), down = image.getHeight();
        var picture = sideways ? new int[across][down] : new int[down][across];
        for (int y = 0; y < down; y++) {
            int[] row = rowOf(image, flipped ? down - 1 - y : y);
            for (int x = 0; x < across; x++) {
                picture[sideways ? x : y][sideways ? y : x] = row[mirrored ? across - 1 - x : x];
            }
        }
        return picture;
    }

    private static int[] rowOf(BufferedImage image, int y) {
        int[] row = image.getRGB(0, y, image.getWidth(), 1, null, 0, image.getWidth());
        if (image.getColorModel() instanceof ComponentColorModel model
                && model.getColorSpace().getType() == ColorSpace.TYPE_GRAY) {
            // getRGB takes grey levels for linear light, and so brightens them.
            int[] grey = image.getRaster().getSamples(0, y, row.length, 1, 0, (int[]) null);
            int white = (1 << model.getComponentSize(0)) - 1;
            Arrays.setAll(row, x -> row[x] & 0xFF000000 | 0x010101 * (grey[x] * 255 / white));
        }
        return row;
    }
}
