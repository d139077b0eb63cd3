/** Short names for the parts of answers' schemas. */
import { z } from 'zod';

export const text = z.string();
export const number = z.number();
export const flag = z.boolean();
export const any = z.unknown();
export const texts = z.array(text);
export const counts = z.record(text, number);
export const value = z.record(text, any);
export const key = z.union([text, number, flag]);
export const time = z.iso.datetime();
export const list = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape));
export const missing = texts.describe('Partitions that did not answer');
